#include "engine/fuzz/follow_up.h"

#include "engine/triage/duplicates.h"

namespace ulpfuzz {
namespace {

// A new cause of a finding that fails the run is worth 1. A less urgent finding is worth this much.
constexpr double kLesserWorth = 0.1;
// Shrinking, confirming and tracing a finding cost about this, also where it repeats a cause.
constexpr Cost kCostOfFinding = 100'000;

}  // namespace

FollowUp::FollowUp(const Generator& generator, const CampaignPlan& plan, Feedback& feedback, bool compiles)
    : leads(generator, plan.bindings), steering_(plan.steering), feedback_(feedback), compiles_(compiles) {}

void FollowUp::take_case(const TestCase& test, const Evaluation& evaluation, const Features& added) {
  // Triage varies a case that fails, and a variant of one that ended its worker would end another.
  const bool is_sound = !evaluation.ended_worker() && !evaluation.fails();
  if (!steering_.empty())
    leads.add_case(test, is_sound && feedback_.has_new_code(added, evaluation.was_compiled));
  if (!steering_.contains(Signal::kComparisons) || !is_sound || compiles_) return;
  std::vector<Compared> comparisons = evaluation.comparisons;
  if (feedback_.must_repeat())
    std::erase_if(comparisons, [](const Compared& each) { return !each.is_repeatable; });
  if (!comparisons.empty()) leads.add_comparisons(test, comparisons);
}

double FollowUp::worth_of(const Finding& finding) {
  if (finding.rank > Rank::kWrong) return kLesserWorth;
  const std::lock_guard lock(mutex_);
  urgent_.push_back(finding);
  const std::size_t before = std::exchange(causes_, urgent_.size() - duplicates_among(urgent_).size());
  return causes_ > before ? 1 : 0;
}

void FollowUp::reward(const SampledCase& sampled, std::optional<Approach> approach, Cost cost,
                      const std::vector<Finding>& made) {
  if (!steering_.contains(Signal::kFindings) || !approach) return;
  double worth = 0;
  for (const Finding& each : made) worth += worth_of(each);
  cost += std::ssize(made) * kCostOfFinding;
  rates_.add(static_cast<std::size_t>(*approach), worth, cost);
  if (approach != Approach::kUndescribed) feedback_.reward_causes(sampled.test, sampled.lineage, worth, cost);
}

void FollowUp::take_finding(const Finding& finding, const std::shared_ptr<const TestCase>& shrunk) {
  if (!steering_.contains(Signal::kFindings) || !shrunk) return;
  if (finding.rank == Rank::kEdge) leads.add_overflow(*shrunk);
  if (finding.rank > Rank::kWrong) return;
  // Which op is first to reach a block of a library differs from run to run.
  leads.add_finding(shrunk, feedback_.must_repeat() ? std::vector<const Op*>{}
                                                    : feedback_.first_to_reach(finding.trace.blocks));
}

}  // namespace ulpfuzz
