// Turns what a search's cases did into leads, and into the rewards by which the search is scheduled.
#pragma once

#include "engine/feedback/cause_rates.h"
#include "engine/feedback/leads.h"
#include "engine/fuzz/campaign_plan.h"
#include "engine/fuzz/source.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// The sources that share the cost by the causes that they find. The leads follow Leads::Kind.
enum class Approach : std::uint8_t { kThreshold, kHostile, kSibling, kTrigger, kDescribed, kUndescribed };

// Jobs share one object.
class FollowUp {
 public:
  // `compiles` says that a target compiles its calls, so that most of its comparisons are a compiler's.
  FollowUp(const Generator& generator, const CampaignPlan& plan, Feedback& feedback, bool compiles);

  // `added` are the case's new features.
  void take_case(const TestCase& test, const Evaluation& evaluation, const Features& added);
  // Must be called for every case. `made` are the new findings that the case gave.
  void reward(const SampledCase& sampled, std::optional<Approach> approach, Cost cost,
              const std::vector<Finding>& made);
  // Tries the finding's trigger on other ops. `shrunk` is its case, and may be of another library.
  void take_finding(const Finding& finding, const std::shared_ptr<const TestCase>& shrunk);

  // The approach's share of the cost is this many times its usual one.
  [[nodiscard]] double factor(Approach approach) const {
    return rates_.factor(static_cast<std::size_t>(approach));
  }

  Leads leads;

 private:
  double worth_of(const Finding& finding);

  Signals steering_;
  Feedback& feedback_;
  bool compiles_;
  CauseRates rates_;
  std::mutex mutex_;
  // The findings of the present run that fail it by default, and their number of distinct causes.
  std::vector<Finding> urgent_;
  std::size_t causes_ = 0;
};

}  // namespace ulpfuzz
