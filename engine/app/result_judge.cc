#include "engine/app/result_judge.h"

#include <fmt/format.h>

#include "engine/app/recorded_calls.h"
#include "engine/call/file.h"
#include "engine/check/reference.h"
#include "engine/check/traced_formula.h"
#include "engine/record/tensor_values.h"
#include "engine/triage/explain.h"
#include "engine/triage/investigation.h"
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

// A worst-case bound on a long sum is wide enough for arithmetic in a narrower format. Sound sums of varied
// terms stay far inside it, and the user's own reference shows how far. Returns how many times its error the
// result's is, where that is too many.
std::optional<Wide> excess_over_reference(const Trial& trial, const Exam& exam, const Profile& profile,
                                          Truth& truth) {
  // Sums in another order differ by up to about 8 times, and the next narrower format by over 100.
  constexpr Wide kMostExcess = 32;
  constexpr Wide kUsualShareOfBound = 1.0L / 64;
  std::array<Wide, 2> squares{};
  Wide bounds = 0;
  for (std::size_t side = 0; side < squares.size(); ++side) {
    const DType dtype = trial.formula.outputs.front().dtype;
    judge_each_element(trial, std::get<Returned>(exam.observations[side]), profile, truth,
                       [&](std::int64_t /*flat*/, const ElementFit& fit, Number expected) {
                         if (!is_inexact(dtype) || !std::isfinite(fit.error) || !is_finite(expected)) return;
                         const Wide rounding = ulp(format_of(dtype), magnitude(expected));
                         squares[side] += fit.error * fit.error + rounding * rounding;
                         if (side == 0) bounds += fit.allowed.tight * fit.allowed.tight;
                       });
  }
  const Wide excess = std::sqrt(squares[0] / squares[1]);
  return excess > kMostExcess && std::sqrt(squares[0] / bounds) > kUsualShareOfBound ? std::optional(excess)
                                                                                     : std::nullopt;
}

CallVerdict verdict_on(const Trial& trial, const Exam& exam, const Profile& profile) {
  const Judgement& judgement = exam.judgements.front();
  CallVerdict line{
      .verdict = "undecided",
      .reason =
          "any answer is legal here, the bound is wider than the answer, or the reference is too costly",
      .is_judged = judgement.is_judged() || judgement.fails() || judgement.elements == 0,
      .is_sampled = judgement.is_sampled};
  if (!line.is_judged) {
    if (judgement.has_doubt)
      line.reason =
          "an element is far from the true value or has none, and no bound is narrow enough to decide it";
    return line;
  }
  if (const std::optional<Failure> failure = worst_failure(trial, exam)) {
    state_fault(line, trial, failure->verdict, profile);
  } else {
    state_pass(line, trial, exam, profile);
  }
  if (judgement.decided < judgement.elements)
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
  }
  exam.accuracies = {accuracy_of(trial, exam.observations.front(), profile_, truth)};
  CallVerdict line = verdict_on(trial, exam, profile_);
  if (!line.is_judged || exam.fails() ||
      std::ranges::any_of(exam.judgements.front().verdicts, &Verdict::has_excuse))
    return line;
  if (const std::optional<Wide> excess = excess_over_reference(trial, exam, profile_, truth)) {
    line.verdict = "undecided";
    line.reason =
        fmt::format("it is inside the worst-case bound, but errs {:.0f} times as much as the reference does",
                    static_cast<double>(*excess));
    line.is_judged = false;
  }
  return line;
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
