#include "engine/triage/make_finding.h"

#include <fmt/format.h>
#include "core/program/text.h"
#include "engine/triage/explain.h"
#include "engine/triage/extent.h"
#include "engine/triage/known.h"
#include "engine/triage/reproducer.h"

namespace ulpfuzz {
namespace {

std::vector<std::string> names_in(TargetSet set, const std::vector<const TargetInfo*>& targets) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (((set >> i) & 1U) != 0) names.push_back(targets[i]->name);
  }
  return names;
}

Rank rank_of(const Failure& failure, const Profile& profile) {
  const TestCase& test = failure.test;
  const Verdict& verdict = failure.verdict;
  const bool may_be_invalid =
      test.may_be_invalid() || std::ranges::any_of(test.history, &TestCase::may_be_invalid);
  // Targets that return different results have both taken the call for valid.
  if (may_be_invalid && verdict.outcome == Outcome::kFail && verdict.symptom != Symptom::kDisagrees)
    return Rank::kMisuse;
  if (verdict.oracle == OracleName::kCrash) return Rank::kCrash;
  if (verdict.outcome != Outcome::kFail) return Rank::kSuspect;
  return extremities_of(test, verdict, profile).most() == Extremity::kOrdinary ? Rank::kWrong : Rank::kEdge;
}

void describe_history(Finding& finding, const TestCase& test) {
  for (const auto& each : test.history) finding.apis.insert(each->binding().api);
  const std::string& first = test.history.front()->binding().api;
  finding.trigger.insert(finding.trigger.begin(),
                         test.history.size() == 1
                             ? fmt::format("in {} after a call of {}", test.binding().api, first)
                             : fmt::format("in {} after {} calls, the first of {}", test.binding().api,
                                           test.history.size(), first));
}

bool reproduces_on(Target& target, const Reproducer& reproducer, const TestCase& test,
                   const Verdict& verdict) {
  if (!reproducer.states_check) return true;
  const Observation run = target.run_script(reproducer.source, test.program.made_bytes);
  // A real bug may have damaged the process, and its reproducer may have set an alarm or a limit.
  if (verdict.outcome == Outcome::kFail) target.refresh();
  return reproduces(run, verdict);
}

}  // namespace

Finding describe_failure(const Failure& failure, const Policy& policy) {
  const TestCase& test = failure.test;
  const std::size_t shown = mildest_target(failure.evaluation, failure.verdict);
  const TargetInfo& target = *policy.targets[shown];
  const Verdict& verdict = *failure.evaluation.judgements[shown].like(failure.verdict);
  Finding finding{
      .rank = rank_of(failure, failure.profile(policy)),
      .signature = signature_of(test, verdict, failure.profile(policy)),
      .oracle = verdict.oracle,
      .symptom = verdict.symptom,
      .apis = {test.binding().api},
      .dtypes = {test.drawn.dtype()},
      .failing = names_in(failure.failing(), policy.targets),
      .passing = names_in(failure.passing(), policy.targets),
      .behaviour = symptom_text(test, verdict),
      .trigger = trigger_words(test, failure.is_minimal && failure.fewest_elements >= test.drawn.elements()),
      .arithmetic = target.arithmetic,
      .worst_ulps = 0,
      .conditions = conditions_of(trigger_of(test, verdict, target.profile)),
      .arguments = argument_facts(test),
      .dtype = test.drawn.dtype(),
      .call = call_text(test.program, target.dtype_prefix),
      .targets = targets_key(failure.evaluation, verdict, policy),
      .sighting = key_of(manifestation_of(test, verdict))};
  note_error(finding, finding.dtype, error_size(test, failure.evaluation, verdict));
  if (is_about_element(verdict.symptom)) finding.element = figures_of(test, verdict);
  if (!test.passed_on.empty()) finding.conditions.insert(kPassedBefore);
  for (const Binding* follower : test.drawn.followers) finding.apis.insert(follower->api);
  if (verdict.is_of_twins && test.drawn.twin.relation == Relation::kForm)
    finding.apis.insert(test.drawn.twin.binding->api);
  if (!test.history.empty()) describe_history(finding, test);
  return finding;
}

bool add_reproducer(Finding& finding, const Failure& failure, Executor& executor, const Dialect& dialect) {
  const TestCase& test = failure.test;
  const std::vector<const TargetInfo*>& targets = executor.infos();
  const std::size_t shown = mildest_target(failure.evaluation, failure.verdict);
  const Verdict& verdict = *failure.evaluation.judgements[shown].like(failure.verdict);
  if (finding.rank != Rank::kSuspect)
    finding.trace = executor.target(shown).trace_of(test.program, failure.evaluation.observations[shown]);
  // The call has already hung for the full timeout, so its reproducer gets the short timeout.
  const ShortTimeout timeout(executor, verdict.symptom == Symptom::kHang);
  const auto script_for = [&](std::size_t which, bool has_guards) {
    return write_reproducer(finding, test, verdict, *targets[which], dialect, has_guards);
  };
  // Without its guards, a read past an operand would fail only by the luck of what lies there.
  const bool needs_guards = returns_filler(test, verdict);
  for (const bool has_guards : {needs_guards, !needs_guards}) {
    const auto reproduces_at = [&](std::size_t which) {
      return reproduces_on(executor.target(which), script_for(which, has_guards), test, verdict);
    };
    if (!reproduces_at(shown)) continue;
    // A target that fails at another element has another bug.
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const Verdict* own = failure.evaluation.judgements[i].like(verdict);
      if (own != nullptr && is_about_element(own->symptom) && own->index != verdict.index &&
          !reproduces_at(i))
        std::erase(finding.failing, targets[i]->name);
    }
    finding.reproducer = script_for(shown, has_guards).source;
    return true;
  }
  finding.trigger.emplace_back("though its reproducer did not fail");
  finding.reproducer = script_for(shown, false).source;
  return false;
}

}  // namespace ulpfuzz
