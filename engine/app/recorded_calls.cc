#include "engine/app/recorded_calls.h"

#include <fmt/format.h>

#include "engine/call/text.h"
#include "engine/record/nearby.h"
#include "engine/record/tensor_values.h"
#include "engine/triage/explain.h"
#include "engine/triage/extent.h"
#include "engine/triage/investigation.h"

namespace ulpfuzz {
namespace {

std::string why_undecided(const AsMade& made, const Exam& exam) {
  if (made.matches.empty()) return made.doubt;
  for (const Observation& each : exam.observations) {
    if (!std::holds_alternative<Returned>(each)) return "it " + ending_text(each);
  }
  if (made.trial.op().is_random()) return "it draws too few samples to tell their distribution";
  const Judgement& judgement = exam.judgements.back();
  if (judgement.has_doubt && !judgement.verdicts.empty())
    return "it is far from the reference, where only a relaxation admits that";
  const Formula& formula = made.trial.formula;
  const bool is_large = made.trial.drawn.elements() > kLargestVaried ||
                        formula.graph.work_for(formula.outputs.front().truth) > Budget::kMostWork;
  const bool is_too_costly = !judgement.is_sampled && judgement.decided == 0 && is_large;
  return is_too_costly ? "its reference is too costly"
                       : "any answer is legal here, or the bound is wider than the answer";
}

ElementFigures figures_of(const Trial& trial, const Verdict& verdict, const Profile& profile) {
  return {verdict.index,
          number_text(verdict.observed, observed_dtype(trial, verdict)),
          number_text(verdict.expected, expected_dtype(trial, verdict)),
          verdict.error,
          verdict.allowed.hard,
          error_in_ulps(trial, verdict),
          condition_at(trial, verdict, profile)};
}

}  // namespace

Examiner& ScriptExaminers::for_call(const std::string& device, const std::vector<std::string>& modes) {
  std::unique_ptr<Examiner>& examiner = examiners_[{device, modes}];
  if (!examiner) examiner = workbench_.make_variant(device, modes, {.arena_bytes = 4 * kMostRecordedBytes});
  return *examiner;
}

CallVerdict line_for(const AsMade& made, const RecordedCall& call, const std::string& gradient_by,
                     const Exam& exam, const Dialect& dialect) {
  CallVerdict line{"",           call.results.empty() ? call.steps.front().api : "a compiled graph",
                   "",           gradient_by,
                   call.sources, call.count};
  Call shown = made.trial.call;
  // Without the steps that seed it or differentiate it.
  if (call.results.empty() && (!shown.definitions.empty() || call.is_random)) {
    shown.definitions.clear();
    shown.steps = {call.steps.front().step};
    shown.steps.front().callee = call.steps.front().api;
  }
  line.call = (call.results.empty() ? "" : "compiled: ") + call_text(shown, dialect.dtype_prefix);
  const auto is_decided = [&](std::size_t i) {
    const Judgement& each = exam.judgements[i];
    return each.is_judged() || each.fails() ||
           (each.elements == 0 && std::holds_alternative<Returned>(exam.observations[i]));
  };
  line.is_judged = !made.matches.empty() && !exam.judgements.empty() && is_decided(0) &&
                   is_decided(exam.judgements.size() - 1);
  line.is_sampled = line.is_judged && exam.judgements.back().is_sampled;
  if (!line.is_judged)
    line.reason = why_undecided(made, exam) + (call.inside.empty() ? "" : ", inside " + call.inside);
  return line;
}

void state_fault(CallVerdict& line, const Trial& trial, const Verdict& verdict, const Profile& profile) {
  line.verdict =
      verdict.fit != Fit::kFail ? "suspect" : (verdict.oracle == OracleName::kCrash ? "crash" : "wrong");
  line.reason = fault_words(trial, verdict);
  if (is_about_element(verdict.symptom)) line.element = figures_of(trial, verdict, profile);
}

void state_pass(CallVerdict& line, const Trial& trial, const Exam& exam, const Profile& profile) {
  const Accuracy& accuracy = exam.accuracies.front();
  const bool is_exact =
      accuracy.worst.error == 0 && exam.judgements.front().worst_ratio == 0 && trial.formula.checks.empty();
  line.verdict = is_exact ? "exact" : "rounding";
  line.reason =
      accuracy.elements == 0 ? "it satisfies what defines it" : "the error is within what rounding explains";
  if (line.is_sampled)
    line.reason += fmt::format(", in {} sampled elements", exam.judgements.front().elements);
  if (accuracy.elements > 0) line.element = figures_of(trial, accuracy.worst, profile);
}

void cast_doubt(Exam& exam, const std::string& reason) {
  for (Judgement& judgement : exam.judgements) {
    // A form that differs shows only that the description does not apply.
    std::erase_if(judgement.verdicts, [](const Verdict& each) {
      return each.symptom >= Symptom::kShape && each.symptom <= Symptom::kChangedInput;
    });
    for (Verdict& verdict : judgement.verdicts) {
      if (verdict.fit != Fit::kFail ||
          (verdict.oracle != OracleName::kReference && verdict.oracle != OracleName::kGradient))
        continue;
      verdict.fit = Fit::kSuspect;
      if (verdict.symptom <= Symptom::kCheck) verdict.detail = reason;
    }
  }
}

std::string add_as_made(const AsMade& made, const Exam& exam, const RecordedCall& call, Examiner& examiner,
                        const Catalog& catalog, std::vector<Finding>& findings) {
  const Failure failure = worst_failure(made.trial, exam).value();
  const Trial& trial = failure.trial;
  const std::string key =
      fmt::format("{}|recorded|{}", cause_key(trial, failure.verdict, examiner.infos().front()->profile),
                  examiner.compares() ? failure.failing() : 0);
  const std::string id = finding_id(trial, failure.verdict, key);
  auto finding = std::ranges::find(findings, id, &Finding::id);
  if (finding == findings.end()) {
    finding = findings.insert(findings.end(), make_finding(id, failure, examiner, catalog.dialect()));
    finding->apis.insert(call.steps.back().api);
    // It was seen to happen, whatever a second process does.
    finding->rank = rank_of(trial, exam, failure.verdict, examiner.infos());
    std::optional<Trial> saved = finding->rank == Rank::kSuspect ? std::nullopt : respelled(made, catalog);
    if (saved && failing_targets(examiner.examine_one(*saved), failure.verdict) != 0)
      finding->saved = std::make_shared<const Trial>(std::move(*saved));
  }
  note_error(*finding, trial.drawn.dtype(), error_size(trial, exam, failure.verdict));
  finding->dtypes.insert(trial.drawn.dtype());
  finding->sources.insert(call.sources.begin(), call.sources.end());
  return id;
}

}  // namespace ulpfuzz
