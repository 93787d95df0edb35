// Counts of executions on targets.
#pragma once

#include "engine/search/examiner.h"

namespace ulpfuzz {

struct Tally {
  std::int64_t calls = 0;
  // Those that were invalid on purpose, which count in nothing below.
  std::int64_t near_misses = 0;
  // Those that returned.
  std::int64_t valid = 0;
  // Valid, neither a repeat nor empty, and with at least 90% of the elements decided, or not.
  std::int64_t judged = 0;
  std::int64_t undecided = 0;
  // The judged ones, by their plan.
  std::array<std::int64_t, 4> by_plan = {};
  // For lack of memory or time, or because the formula has too many steps.
  std::int64_t skipped = 0;
  // Judged calls of the large tier, and the largest tensor among them.
  std::int64_t large = 0;
  std::int64_t most_elements = 0;
  // Native blocks that these calls were the campaign's first to reach.
  std::int64_t blocks = 0;
  // The sum, over judged calls, of the largest input's.
  std::int64_t elements = 0;

  Tally& operator+=(const Tally& other) {
    for (const auto count :
         {&Tally::calls, &Tally::near_misses, &Tally::valid, &Tally::judged, &Tally::undecided,
          &Tally::elements, &Tally::skipped, &Tally::large, &Tally::blocks})
      this->*count += other.*count;
    for (std::size_t i = 0; i < by_plan.size(); ++i) by_plan[i] += other.by_plan[i];
    most_elements = std::max(most_elements, other.most_elements);
    return *this;
  }

  void count(const Exam& exam, bool is_repeat) {
    for (std::size_t i = 0; i < exam.observations.size(); ++i) {
      ++calls;
      near_misses += exam.plan == Plan::kNearMiss ? 1 : 0;
      if (exam.plan == Plan::kNearMiss) continue;
      const auto* refused = std::get_if<Unsupported>(&exam.observations[i]);
      skipped += refused != nullptr && refused->is_skipped ? 1 : 0;
      const auto* returned = std::get_if<Returned>(&exam.observations[i]);
      if (returned == nullptr) continue;
      ++valid;
      const bool is_empty = std::all_of(returned->outputs.begin(), returned->outputs.end(),
                                        [](const Tensor& each) { return each.bytes.empty(); });
      if (is_repeat || (is_empty && exam.judgements[i].elements == 0)) continue;
      ++(exam.judgements[i].is_judged() ? judged : undecided);
      if (!exam.judgements[i].is_judged()) continue;
      ++by_plan[static_cast<std::size_t>(exam.plan)];
      elements += exam.elements;
      if (exam.large_elements == 0) continue;
      ++large;
      most_elements = std::max(most_elements, exam.large_elements);
    }
  }
};

}  // namespace ulpfuzz
