#include "engine/triage/make_finding.h"

#include <fmt/format.h>
#include <cstdlib>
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

// Whether a crash may come of damaged or stale memory on the host, and so depend on the state of the heap.
bool is_memory_fault(const Verdict& verdict) {
  const auto* crash = std::get_if<Crashed>(&verdict.evidence);
  return verdict.symptom == Symptom::kKilled && crash != nullptr &&
         std::ranges::any_of(std::array{"SIGSEGV", "SIGBUS", "SIGABRT"},
                             [&](const char* signal) { return crash->cause.starts_with(signal); });
}

// A reproducer's assertion shows "(observed, expected)". A wrong value that differs from one run to the next
// was read from memory that the call never wrote.
bool shows_other_value(const Observation& run, const Verdict& verdict) {
  const auto* raised = std::get_if<Raised>(&run);
  const std::size_t open = raised == nullptr ? std::string::npos : raised->message.find('(');
  if (open == std::string::npos || !is_wrong_element(verdict.symptom)) return false;
  const char* start = raised->message.c_str() + open + 1;
  char* end = nullptr;
  const double shown = std::strtod(start, &end);
  return end != start && *end == ',' && !identical({shown}, {static_cast<double>(verdict.observed.re)});
}

struct ScriptForm {
  bool has_guards = false;
  Heap heap = Heap::kAsItIs;
};

// Runs the forms of one failure's reproducer on the targets.
class ReproducerSearch {
 public:
  ReproducerSearch(const Finding& finding, const TestCase& test, const Verdict& verdict, Executor& executor,
                   const Dialect& dialect)
      : finding_(finding), test_(test), verdict_(verdict), executor_(executor), dialect_(dialect) {}

  [[nodiscard]] Reproducer script(std::size_t target, ScriptForm form) const {
    return write_reproducer(finding_, test_, verdict_, *executor_.infos()[target], dialect_, form.has_guards,
                            form.heap);
  }

  bool fails_on(std::size_t target, ScriptForm form) {
    const Reproducer reproducer = script(target, form);
    if (!reproducer.states_check) return true;
    const Observation run = executor_.target(target).run_script(reproducer.source, test_.program.made_bytes);
    // A real bug may have damaged the process, and its reproducer may have set an alarm or a limit.
    if (verdict_.outcome == Outcome::kFail) executor_.target(target).refresh();
    has_other_value_ = shows_other_value(run, verdict_);
    // A write far past one operand hits another's guard in a worker, and some other block in a script.
    const bool shows_stray_write = verdict_.symptom == Symptom::kStrayWrite && form.heap == Heap::kVaried &&
                                   std::holds_alternative<Crashed>(run);
    return shows_stray_write || reproduces(run, verdict_);
  }

  // Returns the plainest form that fails, unless the failure depends on the heap: one run of a plain script
  // that fails then says little about the next.
  std::optional<ScriptForm> failing_form(std::size_t target) {
    // Without its guards, a read past an operand would fail only by the luck of what lies there.
    const bool needs_guards = returns_filler(test_, verdict_);
    const ScriptForm varied{needs_guards, Heap::kVaried};
    const bool may_vary = executor_.infos()[target]->is_on_cpu() && verdict_.outcome == Outcome::kFail;
    if (may_vary && is_memory_fault(verdict_) && fails_on(target, varied)) return varied;
    const bool may_need_heap =
        may_vary && (is_about_element(verdict_.symptom) || verdict_.symptom == Symptom::kStrayWrite);
    for (const bool has_guards : {needs_guards, !needs_guards}) {
      if (!fails_on(target, {has_guards})) continue;
      const ScriptForm repeated{has_guards, Heap::kVaried};
      return may_need_heap && has_other_value_ && fails_on(target, repeated) ? repeated
                                                                             : ScriptForm{has_guards};
    }
    return may_need_heap && fails_on(target, varied) ? std::optional(varied) : std::nullopt;
  }

 private:
  const Finding& finding_;
  const TestCase& test_;
  const Verdict& verdict_;
  Executor& executor_;
  const Dialect& dialect_;
  // The last run showed another wrong value than the verdict has.
  bool has_other_value_ = false;
};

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
  ReproducerSearch search(finding, test, verdict, executor, dialect);
  const std::optional<ScriptForm> form = search.failing_form(shown);
  if (!form) finding.trigger.emplace_back("though its reproducer did not fail");
  // A target that fails at another element has another bug.
  for (std::size_t i = 0; form && i < targets.size(); ++i) {
    const Verdict* own = failure.evaluation.judgements[i].like(verdict);
    if (own != nullptr && is_about_element(own->symptom) && own->index != verdict.index &&
        !search.fails_on(i, *form))
      std::erase(finding.failing, targets[i]->name);
  }
  finding.reproducer = search.script(shown, form.value_or(ScriptForm{})).source;
  return form.has_value();
}

}  // namespace ulpfuzz
