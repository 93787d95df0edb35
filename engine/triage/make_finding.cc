// From a confirmed failure to a finding, with a reproducer that has been run.
#include <fmt/format.h>

#include "engine/call/text.h"
#include "engine/triage/explain.h"
#include "engine/triage/extent.h"
#include "engine/triage/investigation.h"
#include "engine/triage/reproducer.h"
#include "oracles/kernel_freedom.h"

namespace ulpfuzz {
namespace {

std::vector<std::string> names_in(TargetSet set, const std::vector<const TargetInfo*>& targets) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < targets.size(); ++i) {
    if (((set >> i) & 1U) != 0) names.push_back(targets[i]->name);
  }
  return names;
}

bool reproduces_on(Target& target, const std::string& reproducer, const Finding& finding) {
  if (reproducer.find(kCheckLeftOut) != std::string::npos) return true;
  const Verdict& verdict = finding.verdict;
  const Observation run = target.run_script(reproducer, finding.trial->call.made_bytes);
  // A real fault may have damaged the process, and its reproducer may have set an alarm or a limit.
  if (verdict.fit == Fit::kFail) target.refresh();
  return reproduces(run, verdict);
}

void describe_call(Finding& finding, const TargetInfo& target) {
  const Trial& trial = *finding.trial;
  const Verdict& verdict = finding.verdict;
  finding.op = trial.blamed_op().name;
  finding.dtype = trial.drawn.dtype();
  finding.relation = verdict.is_of_twins ? kind_of(trial.drawn.twin.relation).name : "";
  finding.call = call_text(trial.call, target.dtype_prefix);
  if (is_about_element(verdict.symptom)) {
    finding.element = {verdict.index,
                       number_text(verdict.observed, observed_dtype(trial, verdict)),
                       number_text(verdict.expected, expected_dtype(trial, verdict)),
                       verdict.error,
                       verdict.allowed.hard,
                       error_in_ulps(trial, verdict),
                       std::nullopt,
                       observed_dtype(trial, verdict)};
  }
  if (trial.history.empty()) return;
  for (const auto& each : trial.history) finding.apis.insert(each->binding().api);
  const std::string& first = trial.history.front()->binding().api;
  finding.trigger.insert(finding.trigger.begin(),
                         trial.history.size() == 1
                             ? fmt::format("in {} after a call of {}", trial.binding().api, first)
                             : fmt::format("in {} after {} calls, the first of {}", trial.binding().api,
                                           trial.history.size(), first));
}

}  // namespace

Finding make_finding(std::string id, const Failure& failure, Examiner& examiner, const Dialect& dialect) {
  const Trial& trial = failure.trial;
  const std::vector<const TargetInfo*>& targets = examiner.infos();
  const std::size_t shown = mildest_target(failure.exam, failure.verdict);
  const Verdict& verdict = *failure.exam.judgements[shown].like(failure.verdict);
  Finding finding{
      std::move(id),
      rank_of(trial, failure.exam, verdict, targets),
      std::make_shared<const Trial>(trial),
      verdict,
      {trial.binding().api},
      {trial.drawn.dtype()},
      names_in(failure.failing(), targets),
      names_in(passing_targets(failure.exam, verdict), targets),
      fault_words(trial, verdict),
      trigger_words(trial, failure.is_minimal && failure.fewest_elements >= trial.drawn.elements())};
  finding.worst_ulps = 0;
  note_error(finding, trial.drawn.dtype(), error_size(trial, failure.exam, verdict));
  finding.arguments = argument_facts(trial);
  finding.conditions = conditions_of(trial, verdict, targets[shown]->profile);
  finding.saved = trial.is_recorded ? nullptr : finding.trial;
  for (const Binding* follower : trial.drawn.followers) finding.apis.insert(follower->api);
  if (verdict.is_of_twins && trial.drawn.twin.relation == Relation::kForm)
    finding.apis.insert(trial.drawn.twin.binding->api);
  Target& target = examiner.target(shown);
  describe_call(finding, target.info());
  finding.arithmetic = target.info().arithmetic;
  if (finding.rank != Rank::kSuspect)
    finding.trace = target.trace_of(trial.call, failure.exam.observations[shown]);
  // The call itself has had its full time.
  const Hurry hurry(examiner, verdict.symptom == Symptom::kHang);
  // Without its guards, a read past a buffer would fail only by the luck of what lies there.
  const bool needs_guards = returns_filler(trial, verdict);
  for (const bool has_guards : {needs_guards, !needs_guards}) {
    const auto reproduces_at = [&](std::size_t which) {
      return reproduces_on(examiner.target(which),
                           write_reproducer(finding, *targets[which], dialect, has_guards), finding);
    };
    if (!reproduces_at(shown)) continue;
    // A target that fails at another element has another fault.
    for (std::size_t i = 0; i < targets.size(); ++i) {
      const Verdict* own = failure.exam.judgements[i].like(verdict);
      if (own != nullptr && is_about_element(own->symptom) && own->index != verdict.index &&
          !reproduces_at(i))
        std::erase(finding.failing, targets[i]->name);
    }
    finding.reproducer = write_reproducer(finding, target.info(), dialect, has_guards);
    return finding;
  }
  // The user has asked about this very call, which has failed in two processes.
  if (!trial.is_recorded && !is_users_kernel(trial)) finding.rank = Rank::kSuspect;
  finding.trigger.emplace_back("though its reproducer did not fail");
  finding.reproducer = write_reproducer(finding, target.info(), dialect, false);
  return finding;
}

}  // namespace ulpfuzz
