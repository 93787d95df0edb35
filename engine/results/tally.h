// Counts of executions on targets.
#pragma once

#include "engine/run/executor.h"

namespace ulpfuzz {

struct Tally {
  std::int64_t calls = 0;
  // Calls that were invalid on purpose. No count below includes them.
  std::int64_t near_misses = 0;
  // Calls that returned.
  std::int64_t valid = 0;
  // Calls that the target has no kernel for, and graphs that a runtime could not translate.
  std::int64_t not_implemented = 0;
  std::int64_t not_converted = 0;
  // A valid call is judged if at least 90% of its elements were decided, and undecided otherwise. Duplicates
  // and empty results are neither.
  std::int64_t judged = 0;
  std::int64_t undecided = 0;
  // These count the judged calls that were not plain.
  std::int64_t derivatives = 0;
  std::int64_t relations = 0;
  std::int64_t chains = 0;
  // Generated programs that were compiled. Each makes several calls.
  std::int64_t programs = 0;
  // Calls that lacked memory or time, or whose formula has too many steps.
  std::int64_t skipped = 0;
  // Judged calls of the large tier, and the largest tensor among them.
  std::int64_t large = 0;
  std::int64_t most_elements = 0;
  // Native blocks that these calls were the campaign's first to reach.
  std::int64_t blocks = 0;
  // The sum, over judged calls, of the number of elements in the largest input.
  std::int64_t elements = 0;

  Tally& operator+=(const Tally& other) {
    for (const auto count :
         {&Tally::calls, &Tally::near_misses, &Tally::valid, &Tally::judged, &Tally::undecided,
          &Tally::derivatives, &Tally::relations, &Tally::chains, &Tally::programs, &Tally::elements,
          &Tally::skipped, &Tally::large, &Tally::blocks, &Tally::not_implemented, &Tally::not_converted})
      this->*count += other.*count;
    most_elements = std::max(most_elements, other.most_elements);
    return *this;
  }

  void count(const Evaluation& evaluation, bool is_repeat) {
    for (std::size_t i = 0; i < evaluation.observations.size(); ++i) {
      ++calls;
      near_misses += evaluation.plan == Plan::kNearMiss ? 1 : 0;
      if (evaluation.plan == Plan::kNearMiss) continue;
      const auto* refused = std::get_if<Unsupported>(&evaluation.observations[i]);
      if (refused != nullptr)
        ++(refused->is_skipped ? skipped : (refused->is_unconverted ? not_converted : not_implemented));
      const auto* returned = std::get_if<Returned>(&evaluation.observations[i]);
      if (returned == nullptr) continue;
      ++valid;
      const bool is_empty = std::all_of(returned->outputs.begin(), returned->outputs.end(),
                                        [](const Tensor& each) { return each.bytes.empty(); });
      if (is_repeat || (is_empty && evaluation.judgements[i].elements == 0)) continue;
      ++(evaluation.judgements[i].is_judged() ? judged : undecided);
      if (!evaluation.judgements[i].is_judged()) continue;
      derivatives += evaluation.plan == Plan::kDerivative ? 1 : 0;
      relations += evaluation.plan == Plan::kRelation ? 1 : 0;
      chains += evaluation.plan == Plan::kChain ? 1 : 0;
      elements += evaluation.elements;
      if (evaluation.large_elements == 0) continue;
      ++large;
      most_elements = std::max(most_elements, evaluation.large_elements);
    }
  }
};

}  // namespace ulpfuzz
