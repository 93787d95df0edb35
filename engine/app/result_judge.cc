#include "engine/app/result_judge.h"

#include <fmt/format.h>

#include "engine/app/recorded_calls.h"
#include "engine/call/file.h"
#include "engine/check/reference.h"
#include "engine/check/traced_formula.h"
#include "engine/record/tensor_values.h"
#include "engine/triage/explain.h"
#include "engine/triage/investigation.h"
#include "oracles/excuses.h"
#include "oracles/kernel_freedom.h"
#include "oracles/twins.h"
#include "tolerance/arithmetic.h"

namespace ulpfuzz {
namespace {

std::vector<Input> numbered(const std::vector<SharedTensor>& tensors) {
  std::vector<Input> inputs;
  inputs.reserve(tensors.size());
  for (const SharedTensor& each : tensors) inputs.push_back({fmt::format("x{}", inputs.size()), each});
  return inputs;
}

ArgumentList fixed_arguments(const std::vector<Input>& inputs) {
  ArgumentList list;
  for (const Input& input : inputs) {
    KernelArgument& argument =
        list.arguments.emplace_back(KernelArgument{input.name, input.name, true, input.tensor->dtype});
    for (const std::int64_t size : input.tensor->shape) argument.shape.push_back({{Extent::Term{size}}});
  }
  return list;
}

// For where the function itself stays in range, as it does with a mask of the most negative float.
void withdraw_range_excuses(const Trial& trial, const Profile& profile, Judgement& judgement) {
  // No other excuse has been tried, and this is past what they usually allow.
  constexpr Wide kLeastRatio = 16;
  for (Verdict& verdict : judgement.verdicts) {
    if (verdict.detail != kLeavesRange || verdict.ratio() < kLeastRatio ||
        is_lost_to_range(verdict.observed, observed_dtype(trial, verdict), profile))
      continue;
    verdict.fit = Fit::kFail;
    verdict.detail.clear();
  }
}

CallVerdict verdict_on(const Trial& trial, const Exam& exam, const Profile& profile) {
  const Judgement& judgement = exam.judgements.front();
  CallVerdict line{
      .verdict = "undecided",
      .reason =
          "any answer is legal here, the bound is wider than the answer, or the reference is too costly",
      .is_judged = judgement.decided > 0 || judgement.elements == 0,
      .is_sampled = judgement.is_sampled};
  if (const std::optional<Failure> failure = worst_failure(trial, exam)) {
    state_fault(line, trial, failure->verdict, profile);
  } else if (line.is_judged) {
    state_pass(line, trial, exam, profile);
  }
  if (line.is_judged && judgement.decided < judgement.elements)
    line.reason += fmt::format("; {} of {} elements could not be decided",
                               judgement.elements - judgement.decided, judgement.elements);
  return line;
}

}  // namespace

ResultJudge::ResultJudge(const std::vector<std::string>& arithmetic)
    : catalog_(data_folder() / "configs", "torch"), profile_(profile_with(arithmetic)) {}

std::string ResultJudge::setup() const { return tracer_setup({.library = "torch"}, catalog_); }

CallVerdict ResultJudge::by_formula(const std::string& trace, const std::vector<SharedTensor>& inputs,
                                    std::vector<Tensor> results, std::vector<Tensor> own) {
  const ScratchFolder scratch;
  write_text(scratch.path() / "trace.jsonl", trace);
  Trial trial{{{}, numbered(inputs)}};
  const ArgumentList list = fixed_arguments(trial.drawn.inputs);
  const TracedReference traced{
      list, {inputs.at(0)->dtype}, {Sizes{}}, read_recording(scratch.path() / "trace.jsonl")};
  add_traced_op("function", traced, catalog_);
  trial.bindings = {&add_binding("function", "user.function", list.arguments, {}, catalog_)};
  trial.drawn.steps = {{&trial.op()}};
  for (int i = 0; i < std::ssize(inputs); ++i) trial.drawn.steps.front().arguments.push_back({NodeId{i}});
  std::optional<Formula> formula = formula_of(trial.drawn, catalog_.dialect());
  if (!formula) throw Untraceable("has no formula at these sizes");
  trial.formula = std::move(*formula);
  trial.is_recorded = true;

  for (std::size_t i = 0; i < own.size(); ++i) own[i] = converted(own[i], trial.formula.outputs.at(i).dtype);
  // Where only samples are judged, they start where the two differ most.
  Exam exam{{Returned{std::move(results)}, Returned{std::move(own)}}, {{}}};
  Truth truth(trial, Depth::kPrecise);
  truth.aim_samples(exam.observations);
  judge_by_formula(trial, std::get<Returned>(exam.observations.front()), profile_, truth,
                   exam.judgements.front());
  if (!exam.judgements.front().verdicts.empty()) {
    Judgement of_own;
    judge_by_formula(trial, std::get<Returned>(exam.observations.back()), profile_, truth, of_own);
    if (exam.fails() && of_own.fails())
      throw Untraceable("does not keep to the formula that its trace gives");
    if (of_own.verdicts.empty()) withdraw_range_excuses(trial, profile_, exam.judgements.front());
  }
  exam.accuracies = {accuracy_of(trial, exam.observations.front(), profile_, truth)};
  return verdict_on(trial, exam, profile_);
}

CallVerdict ResultJudge::by_model(const std::vector<SharedTensor>& inputs, Tensor result, Tensor model,
                                  Tensor spread) const {
  const Recording none;
  Trial trial = Recogniser(none, catalog_).opaque("user.function", false);
  trial.drawn.inputs = numbered(inputs);
  trial.drawn.twin.relation = Relation::kModel;
  trial.formula.outputs.front().dtype = model.dtype;
  Exam exam{{Returned{.outputs = {std::move(result)}, .twins = {std::move(model), std::move(spread)}}}, {{}}};
  Truth truth(trial, Depth::kWide);
  judge_twin(trial, std::get<Returned>(exam.observations.front()), profile_, truth, exam.judgements.front());
  exam.accuracies = {{}};
  CallVerdict line = verdict_on(trial, exam, profile_);
  if (line.verdict != "exact") return line;
  line.verdict = "rounding";
  line.reason = "the error is within what perturbing the inputs explains";
  return line;
}

}  // namespace ulpfuzz
