#include "engine/app/backward_passes.h"

#include <fmt/format.h>

#include "engine/call/error.h"
#include "engine/call/text.h"

namespace ulpfuzz {
namespace {

// A library has no derivative for some ops, so a few refusals say nothing of the target.
constexpr std::size_t kTellingOps = 8;

}  // namespace

void BackwardPasses::count(const Trial& trial, const Exam& exam) {
  if (std::ranges::count(trial.drawn.derivatives, Derivative::Mode::kReverse, &Derivative::mode) == 0) return;
  targets_.resize(exam.observations.size());
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    OfTarget& target = targets_[i];
    target.has_returned = target.has_returned || std::holds_alternative<Returned>(exam.observations[i]);
    if (target.has_returned) continue;
    if (target.refused.empty()) target.first_refusal = ending_text(exam.observations[i]);
    target.refused.insert(&trial.op());
  }
}

void BackwardPasses::add_gaps(Report& report) const {
  for (std::size_t i = 0; i < targets_.size(); ++i) {
    if (targets_[i].has_returned || targets_[i].refused.size() < kTellingOps) continue;
    report.add_gap({"gradient", fmt::format("no backward pass returned on {}; the first {}",
                                            one_line(report.targets[i].name), targets_[i].first_refusal)});
  }
}

}  // namespace ulpfuzz
