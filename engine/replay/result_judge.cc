#include "engine/replay/result_judge.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "backends/comparison_json.h"
#include "core/base/file.h"
#include "engine/replay/compiled_results.h"
#include "engine/replay/recorded_calls.h"
#include "engine/run/data_folder.h"
#include "engine/trace/reference.h"
#include "engine/trace/tensor_values.h"
#include "engine/trace/traced_formula.h"
#include "oracles/kernel_oracle.h"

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

CallVerdict verdict_on(const TestCase& test, const Evaluation& evaluation, const Profile& profile) {
  const Judgement& judgement = evaluation.judgements.front();
  CallVerdict line{

      .reason =
          "any answer is legal here, the bound is wider than the answer, or the reference is too costly",
      .is_judged = judgement.is_judged() || judgement.fails() || judgement.elements == 0,
      .is_sampled = judgement.is_sampled};
  if (!line.is_judged) {
    if (judgement.is_inconclusive)
      line.reason =
          "an element is far from the true value or has none, and no bound is narrow enough to decide it";
    return line;
  }
  if (const std::optional<Failure> failure = worst_failure(test, evaluation)) {
    state_failure(line, test, failure->verdict, profile);
  } else {
    state_pass(line, test, evaluation, profile);
  }
  if (judgement.decided < judgement.elements)
    line.reason += fmt::format("; {} of {} elements could not be decided",
                               judgement.elements - judgement.decided, judgement.elements);
  return line;
}

}  // namespace

ResultJudge::ResultJudge(const std::string& library, const std::string& version,
                         const std::vector<std::string>& arithmetic)
    : catalog_(data_folder() / "configs", library), target_{.version = version} {
  target_.setup.arithmetic_since = catalog_.dialect().setup.arithmetic_since;
  target_.set_arithmetic(arithmetic);
}

std::string ResultJudge::setup() const {
  return tracer_setup({.library = catalog_.dialect().library}, catalog_);
}

CallVerdict ResultJudge::by_formula(const std::string& trace, const std::vector<SharedTensor>& inputs,
                                    std::vector<Tensor> results, std::vector<Tensor> own) {
  const ScratchFolder scratch;
  write_text(scratch.path() / "trace.jsonl", trace);
  TestCase test{{{}, numbered(inputs)}};
  const ArgumentList list = fixed_arguments(test.drawn.inputs);
  const TracedReference traced{
      list, {inputs.at(0)->dtype}, {Sizes{}}, read_recording(scratch.path() / "trace.jsonl")};
  add_traced_op("function", traced, catalog_);
  test.bindings = {&add_binding("function", "user.function", list.arguments, {}, catalog_)};
  test.drawn.steps = {{&test.op()}};
  for (int i = 0; i < std::ssize(inputs); ++i) test.drawn.steps.front().arguments.push_back({NodeId{i}});
  std::optional<Formula> formula = formula_of(test.drawn, catalog_.dialect());
  if (!formula) throw Untraceable("has no formula at these sizes");
  test.formula = std::move(*formula);
  test.origin = Origin::kRecorded;

  for (std::size_t i = 0; i < own.size(); ++i)
    own[i] = converted(std::move(own[i]), test.formula.outputs.at(i).dtype);
  Policy policy = for_own_calls(kernel_policy({OracleName::kReference}));
  policy.targets.assign(2, &target_);
  policy.has_control = true;
  std::vector<Observation> observations;
  observations.emplace_back(Returned{std::move(results)});
  observations.emplace_back(Returned{std::move(own)});
  Evaluation evaluation = judge(test, std::move(observations), policy, Precision::kMultiprecision);
  if (std::ranges::all_of(evaluation.judgements, &Judgement::fails))
    throw Untraceable("does not keep to the formula that its trace gives");
  evaluation.judgements.pop_back();
  return verdict_on(test, evaluation, target_.profile);
}

CallVerdict judge_by_replay(const std::string& json, const std::vector<Tensor>& tensors) {
  const auto tensor_at = [&](std::size_t number) { return tensors.at(number); };
  const std::vector<CompiledVerdict> verdicts =
      judge_kernel(comparison_in(nlohmann::json::parse(json), tensor_at));
  return compiled_line(*std::ranges::max_element(verdicts, {}, &CompiledVerdict::agreement), "the reference");
}

}  // namespace ulpfuzz
