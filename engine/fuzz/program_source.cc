#include "engine/fuzz/program_source.h"

#include "engine/programs/grower.h"
#include "engine/programs/report.h"
#include "engine/triage/compiled_finding.h"

namespace ulpfuzz {
namespace {

// The share of programs that stop at the stage which the rules name as cheap, and which takes a fifth of the
// time. Faults in capture and in the handling of writes show there already.
constexpr double kCheapShare = 0.5;

}  // namespace

ProgramSource::ProgramSource(Search& search, std::size_t target, int job, std::uint64_t seed)
    : search_(search),
      target_(target),
      job_(job),
      random_(seed),
      runner_(search.harness, target, job, search.plan.steering) {}

std::optional<Batch> ProgramSource::next() {
  return search_.cases_left > 0 ? std::optional(Batch{}) : std::nullopt;
}

Cost ProgramSource::settle(const Batch& /*batch*/, const std::vector<Evaluation>& /*evaluations*/) {
  const Cost before = runner_.cost();
  if (!std::exchange(has_patterns_, true)) runner_.learn_patterns();
  run_one();
  return runner_.cost() - before + kDrawCost;
}

void ProgramSource::run_one() {
  const bool is_steered = !search_.plan.steering.empty();
  const programs::Growth growth{runner_,
                                search_.programs,
                                search_.harness.generator,
                                search_.plan.program_steps,
                                is_chosen(OracleName::kGradient, search_.harness.policy.oracles),
                                is_steered};
  std::optional<programs::Listing> listing = programs::grow(growth, random_);
  if (!listing) return;
  const std::vector<programs::Stage>& stages = runner_.rules().stages;
  const auto cheap = std::ranges::find(stages, runner_.rules().spell("cheap-stage"), &programs::Stage::name);
  const programs::Stage& stage =
      cheap != stages.end() && random_.chance(kCheapShare) ? *cheap : stages.back();
  programs::Trial trial = runner_.run(*listing, stage);
  if (trial.verdicts.empty() && std::exchange(listing->takes_gradients, false))
    trial = runner_.run(*listing, stage);
  if (trial.verdicts.empty()) return;
  search_.cases_left -= std::ssize(trial.verdicts);
  search_.counters.count_program(runner_.rules().spell("api"), trial.verdicts, target_);
  const std::size_t gain = search_.feedback.cover(std::move(trial.features)).size();
  search_.programs.learn(*listing, is_steered && !trial.failing_call ? gain : 0);
  if (!trial.failing_call) return;
  listing->calls.resize(*trial.failing_call + 1);
  // One signal can have many causes.
  if (trial.failure.symptom == Symptom::kRaises && search_.programs.knows_site(trial.failure.site))
    return search_.programs.note_wasted(*listing);
  triage({std::move(*listing), &stage, trial.failure});
}

void ProgramSource::triage(programs::Miscompilation failure) {
  const programs::Shrunk shrunk = programs::shrink(std::move(failure), runner_);
  Finding finding = programs::describe(shrunk, runner_);
  const bool is_new = search_.programs.claim(finding.signature);
  search_.programs.avoid(shrunk.with_own_steps, !is_new);
  if (!is_new) return search_.programs.note_wasted(shrunk.with_own_steps);
  finding.failing = {runner_.info().name};
  try {
    if (finding.signature.fingerprint.empty())
      finding.signature.fingerprint = programs::shared_cause_of(shrunk.smallest, runner_);
    if (!programs::add_reproducer(finding, shrunk.smallest, runner_)) {
      finding.rank = Rank::kSuspect;
      finding.trigger.emplace_back("though its reproducer did not fail");
      search_.counters.add_gap({*finding.apis.begin(), "a program failed, but not again in a fresh process"});
    }
    try_on_targets(finding, shrunk.smallest);
  } catch (const Interrupted&) {
    finding.trigger.emplace_back("though the time ended before it was confirmed");
  }
  rank_regression(finding, search_.targets);
  search_.triage.add(std::move(finding));
}

void ProgramSource::try_on_targets(Finding& finding, const programs::Miscompilation& failure) {
  for (std::size_t i = 0; i < search_.targets.size(); ++i) {
    const TargetInfo& other = search_.targets[i];
    if (i == target_) continue;
    if (!other.compiles()) {
      // The reference was this target's own result.
      if (other.python == runner_.info().python) finding.passing.push_back(other.name);
      continue;
    }
    programs::TargetRunner runner(search_.harness, i, job_, {});
    const std::vector<programs::Stage>& stages = runner.rules().stages;
    const auto same = std::ranges::find(stages, failure.stage->name, &programs::Stage::name);
    const programs::Trial trial = runner.run(failure.listing, same == stages.end() ? stages.back() : *same);
    const bool is_decided =
        trial.verdicts.size() == failure.listing.calls.size() && trial.verdicts.back().is_decided();
    if (trial.failing_call || is_decided)
      (trial.failing_call ? finding.failing : finding.passing).push_back(other.name);
  }
}

}  // namespace ulpfuzz
