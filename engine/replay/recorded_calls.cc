#include "engine/replay/recorded_calls.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/replay/lookalikes.h"
#include "engine/trace/nearby.h"
#include "engine/trace/own_call.h"
#include "engine/trace/second_opinion.h"
#include "engine/triage/explain.h"

namespace ulpfuzz {
namespace {

// A miss of more than this many bounds is no rounding that the description has overlooked.
constexpr Extended kBeyondLuck = 64;

ElementFigures figures_with_condition(const TestCase& test, const Verdict& verdict, const Profile& profile) {
  ElementFigures figures = figures_of(test, verdict);
  figures.condition = condition_at(test, verdict, profile);
  return figures;
}

std::string why_undecided(const AsMade& made, const Evaluation& evaluation) {
  if (made.matches.empty()) return made.caveat;
  for (const Observation& each : evaluation.observations) {
    if (!std::holds_alternative<Returned>(each)) return "it " + ending_text(each);
  }
  if (made.test.op().is_random()) return "it draws too few samples to tell their distribution";
  const Judgement& judgement = evaluation.judgements.back();
  if (judgement.is_inconclusive && !judgement.verdicts.empty())
    return "it is far from the reference, where only a relaxation admits that";
  const Formula& formula = made.test.formula;
  const bool is_large = made.test.drawn.elements() > Budget::kLargestArray ||
                        formula.graph.work_for(formula.outputs.front().reference) > Budget::kMostWork;
  const bool is_too_costly = !judgement.is_sampled && judgement.decided == 0 && is_large;
  return is_too_costly ? "its reference is too costly"
                       : "any answer is legal here, or the bound is wider than the answer";
}

}  // namespace

Executor& ScriptExecutors::for_call(const std::string& device, const std::vector<std::string>& modes) {
  std::unique_ptr<Executor>& executor = executors_[{device, modes}];
  if (!executor)
    executor = harness_.pool.make_variant(device, modes, for_own_calls(harness_.policy),
                                          {.arena_bytes = 4 * kMostRecordedBytes});
  return *executor;
}

CallVerdict line_for(const AsMade& made, const RecordedCall& call, const std::string& gradient_by,
                     const Evaluation& evaluation, const Dialect& dialect) {
  const bool is_formula = call.is_restated();
  CallVerdict line{.api = is_formula ? call.inside : call.steps.front().api,
                   .call = is_formula
                               ? fmt::format("{}, in {}", call.inside, call.about)
                               : call_text(without_transforms(made.test.program), dialect.dtype_prefix),
                   .gradient_by = gradient_by,
                   .sources = call.sources,
                   .count = call.count,
                   .module = call.module};
  const auto is_decided = [&](std::size_t i) {
    const Judgement& each = evaluation.judgements[i];
    return each.is_judged() || each.fails() ||
           (each.elements == 0 && std::holds_alternative<Returned>(evaluation.observations[i]));
  };
  line.is_judged = !made.matches.empty() && !evaluation.judgements.empty() && is_decided(0) &&
                   is_decided(evaluation.judgements.size() - 1);
  line.is_sampled = line.is_judged && evaluation.judgements.back().is_sampled;
  if (!line.is_judged)
    line.reason = why_undecided(made, evaluation) + (call.inside.empty() ? "" : ", inside " + call.inside);
  return line;
}

void state_failure(CallVerdict& line, const TestCase& test, const Verdict& verdict, const Profile& profile) {
  const CallOutcome if_failed =
      verdict.oracle == OracleName::kCrash ? CallOutcome::kCrash : CallOutcome::kWrong;
  line.verdict = verdict.outcome == Outcome::kFail ? if_failed : CallOutcome::kSuspect;
  line.reason = symptom_text(test, verdict);
  if (is_about_element(verdict.symptom)) line.element = figures_with_condition(test, verdict, profile);
}

void state_pass(CallVerdict& line, const TestCase& test, const Evaluation& evaluation,
                const Profile& profile) {
  const Accuracy& accuracy = evaluation.accuracies.front();
  const bool is_exact =
      accuracy.is_exact && evaluation.judgements.front().worst_ratio == 0 && test.formula.checks.empty();
  line.verdict = is_exact ? CallOutcome::kExact : CallOutcome::kRounding;
  line.reason = accuracy.elements == 0 && accuracy.is_exact ? "it satisfies what defines it"
                                                            : "the error is within what rounding explains";
  if (line.is_sampled)
    line.reason += fmt::format(", in {} sampled elements", evaluation.judgements.front().elements);
  if (accuracy.elements > 0) line.element = figures_with_condition(test, accuracy.worst, profile);
}

std::string why_outside_description(const AsMade& made, const RecordedCall& call,
                                    const Evaluation& evaluation, Recogniser& recogniser,
                                    const Generator& generator, Executor& executor) {
  if (!evaluation.fails() || made.is_drawable() || made.matches.empty()) return "";
  const Verdict verdict = worst_failure(made.test, evaluation).value().verdict;
  if (verdict.oracle == OracleName::kCrash) return "";
  const bool is_one_sided = passing_targets(evaluation, verdict) != 0;
  if (!made.caveat.empty()) return is_one_sided && verdict.ratio() > kBeyondLuck ? "" : made.caveat;
  // A formula holds at any width, but its bound may not know a narrow dtype's documented roundings.
  const auto has_other_widths = [](const Match& each) { return each.nearness == Nearness::kOtherWidths; };
  if (std::ranges::any_of(made.matches, has_other_widths) && verdict.ratio() <= kBeyondLuck)
    return "no description has these dtypes";
  return is_one_sided || description_holds(made, call, recogniser, generator, executor)
             ? ""
             : "no description has these sizes or options";
}

bool fits_on_cpu(const AsMade& made, const RecordedCall& call, const Evaluation& evaluation,
                 ScriptExecutors& executors) {
  if (!executors.for_call(call.device, call.modes).infos().front()->is_cuda() || call.is_restated() ||
      !fits_in_a_worker(call))
    return false;
  // Under any other caveat the result may be undefined, and the CPU's then fits only by chance.
  const bool is_only_converted = made.caveat == kConvertedAsWritten && call.caveat.empty() &&
                                 worst_failure(made.test, evaluation).value().verdict.ratio() > kBeyondLuck;
  if (!made.caveat.empty() && !is_only_converted) return false;
  try {
    const Judgement on_cpu = executors.for_call("cpu", {}).execute_one(made.test).judgements.front();
    return on_cpu.is_judged() && !on_cpu.fails();
  } catch (const EnvironmentError&) {
    // The library has no CPU, or none in the target's modes.
    return false;
  }
}

std::string triage_as_made(const AsMade& made, const RecordedCall& call, const Failure& failure,
                           Triage& triage, const Generator& generator, Executor& executor,
                           const std::string& script) {
  const auto case_to_save = [&]() -> std::shared_ptr<const TestCase> {
    if (!script.empty()) return nullptr;
    std::optional<TestCase> saved = respelled(made, generator.catalog);
    if (!saved || failing_targets(executor.execute_one(*saved), failure.verdict) == 0) return nullptr;
    return std::make_shared<const TestCase>(std::move(*saved));
  };
  const AsGiven given{.lookalikes = lookalikes_of(made, generator),
                      .case_to_save = case_to_save,
                      .api = call.steps.back().api,
                      .sources = call.sources,
                      .script = script};
  return triage.triage(failure, executor, given).value();
}

}  // namespace ulpfuzz
