#include "engine/fuzz/counters.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/generate/plan.h"

namespace ulpfuzz {
namespace {

// In calls. Each later milestone is a quarter further, so a day's campaign has about seventy.
constexpr std::int64_t kFirstMilestone = 100;
// A library has no derivative for some ops, so refusals of fewer ops than this say nothing of the target.
constexpr std::size_t kFewestRefusedOps = 8;

}  // namespace

void Counters::count(const SampledCase& sampled, const Evaluation& evaluation, const Features& added,
                     double seconds) {
  const std::lock_guard lock(mutex_);
  Tally& totals = results_.totals;
  results_.count(sampled.test, evaluation, sampled.is_repeat);
  totals.skipped += take_skipped_cases();
  count_backward_pass(sampled.test, evaluation);
  count_blocks(sampled.test.binding().api, added);
  std::vector<Milestone>& timeline = results_.coverage.timeline;
  if (totals.calls >= (timeline.empty() ? kFirstMilestone : timeline.back().calls * 5 / 4))
    timeline.push_back({seconds, totals.calls, totals.blocks});
}

void Counters::count_inference(const std::string& api, const Inference& inference, std::int64_t experiments,
                               const Features& added) {
  const std::lock_guard lock(mutex_);
  results_.apis[api].experiments = experiments;
  if (inference.descriptions.empty()) results_.apis[api].refusal = inference.refusal;
  count_blocks(api, added);
}

void Counters::count_program(const std::string& api, const std::vector<CompiledVerdict>& verdicts,
                             std::size_t target) {
  const std::lock_guard lock(mutex_);
  ++results_.totals.programs;
  for (const CompiledVerdict& each : verdicts) results_.count_compiled(api, each, target);
}

void Counters::count_blocks(const std::string& api, const Features& added) {
  const std::int64_t blocks = std::ranges::count(added, Domain::kBlock, &Feature::domain);
  results_.apis[api].tally.blocks += blocks;
  results_.totals.blocks += blocks;
}

void Counters::count_backward_pass(const TestCase& test, const Evaluation& evaluation) {
  if (std::ranges::count(test.drawn.derivatives, Derivative::Mode::kReverse, &Derivative::mode) == 0) return;
  for (std::size_t i = 0; i < backward_passes_.size(); ++i) {
    BackwardPasses& passes = backward_passes_[i];
    passes.has_returned = passes.has_returned || std::holds_alternative<Returned>(evaluation.observations[i]);
    if (passes.has_returned) continue;
    if (passes.refused.empty()) passes.first_refusal = ending_text(evaluation.observations[i]);
    passes.refused.insert(&test.op());
  }
}

void Counters::add_gap(Unjudged gap) {
  const std::lock_guard lock(mutex_);
  results_.add_gap(std::move(gap));
}

Results Counters::results() const {
  const std::lock_guard lock(mutex_);
  Results results = results_;
  for (std::size_t i = 0; i < backward_passes_.size(); ++i) {
    const BackwardPasses& passes = backward_passes_[i];
    if (passes.has_returned || passes.refused.size() < kFewestRefusedOps) continue;
    results.add_gap({"gradient", fmt::format("no backward pass returned on {}; the first {}",
                                             one_line(results.targets[i].name), passes.first_refusal)});
  }
  return results;
}

}  // namespace ulpfuzz
