#include "oracles/verdict.h"

#include <algorithm>

namespace ulpfuzz {

void Judgement::add(Verdict verdict) {
  for (Verdict& kept : verdicts) {
    if (!kept.is_like(verdict)) continue;
    if (verdict.ratio() > kept.ratio()) kept = std::move(verdict);
    return;
  }
  verdicts.push_back(std::move(verdict));
}

void Judgement::note(const ElementOutcome& outcome, std::int64_t flat, const Shape& shape) {
  if (outcome.outcome != Outcome::kPass || !(outcome.ratio() > worst_ratio)) return;
  worst_ratio = outcome.ratio();
  worst_index = unflatten(flat, shape);
}

void Judgement::report(Verdict verdict) {
  if (!verdict.relaxation && verdict.symptom != Symptom::kSmallerPart && verdict.ratio() > worst_ratio) {
    worst_ratio = verdict.ratio();
    worst_index = verdict.index;
  }
  add(std::move(verdict));
}

const Verdict* Judgement::like(const Verdict& other) const {
  const auto found = std::ranges::find_if(verdicts, [&](const Verdict& each) { return each.is_like(other); });
  return found == verdicts.end() ? nullptr : &*found;
}

bool Judgement::fails() const {
  return std::ranges::any_of(verdicts, [](const Verdict& each) { return each.outcome == Outcome::kFail; });
}

}  // namespace ulpfuzz
