#include "engine/triage/error_curve.h"

#include <bit>
#include <cmath>

#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

// The curve has this many points on each side of the finding's value, and they are densest near that value.
constexpr int kCurveSteps = 20;
constexpr double kCurveOctaves = 5;
constexpr Cost kCostliestCurve = 5000;

double value_under(const Input& input, const Index& index) {
  const Tensor& tensor = *input.tensor;
  if (!is_inexact(tensor.dtype) || tensor.count() == 0) return 0;
  const Number value = tensor.at(wrapped_position(index, tensor.shape));
  return static_cast<double>(value.im == 0 ? value.re : magnitude(value));
}

Choices with_scaled(Choices choices, const Input& input, Extended factor) {
  Tensor tensor = *input.tensor;
  for (std::int64_t i = 0; i < tensor.count(); ++i)
    tensor.set(i, {tensor.at(i).re * factor, tensor.at(i).im * factor});
  choices.data[input.name] = std::make_shared<const Tensor>(std::move(tensor));
  return choices;
}

bool have_same_outputs(const TestCase& a, const TestCase& b) {
  return std::ranges::equal(a.formula.outputs, b.formula.outputs, {}, &Output::shape, &Output::shape);
}

}  // namespace

std::optional<ErrorCurve> error_curve(const Failure& failure, const Generator& generator,
                                      Executor& executor) {
  const Verdict& verdict = failure.verdict;
  const TestCase& shown = failure.test;
  if ((!is_wrong_element(verdict.symptom) && verdict.symptom != Symptom::kSmallerPart) ||
      verdict.is_of_twins || least_cost(shown) > kCostliestCurve ||
      failure.evaluation.cost >
          kCostliestCurve + executor.start_cost() + cost_to_compile(shown.program, executor.compilation()))
    return std::nullopt;
  const DType dtype = shown.formula.outputs[verdict.subject].dtype;
  const std::span<const Input> inputs = shown.drawn.own_inputs();
  // Shrinking leaves 0 or 1 in the inputs that do not matter.
  const auto telling = [&](const Input& each) {
    const double value = value_under(each, verdict.index);
    return value == 0 || !std::isfinite(value) ? 0 : (value == 1 ? 1 : 2);
  };
  const auto input = std::ranges::max_element(inputs, {}, telling);
  if (input == inputs.end() || telling(*input) == 0 || !is_inexact(dtype)) return std::nullopt;

  std::map<double, TestCase> by_value;
  for (int step = -kCurveSteps; step <= kCurveSteps; ++step) {
    const double place = static_cast<double>(step) / kCurveSteps;
    const Choices scaled =
        with_scaled(shown.drawn.choices, *input, std::exp2(kCurveOctaves * place * std::fabs(place)));
    std::optional<TestCase> test = replay_case(generator, shown.binding(), scaled);
    if (!test || !have_same_outputs(*test, shown)) continue;
    const double value = value_under(test->drawn.inputs[input - inputs.begin()], verdict.index);
    if (value != 0 && std::isfinite(value)) by_value.emplace(value, std::move(*test));
  }
  std::vector<const TestCase*> tests;
  for (const auto& [value, test] : by_value) tests.push_back(&test);
  const std::vector<Evaluation> evaluations = executor.execute(tests);
  const std::size_t target = std::countr_zero(failure.failing());
  ErrorCurve curve{input->name, value_under(*input, verdict.index)};
  auto evaluation = evaluations.begin();
  for (const auto& [value, test] : by_value) {
    const std::optional<Verdict> element =
        element_of(test, (evaluation++)->observations[target], executor.infos()[target]->profile,
                   verdict.subject, verdict.index);
    if (!element || !is_finite(convert(dtype, element->expected))) continue;
    const Extended unit = ulp(format_of(dtype), magnitude(element->expected));
    const Extended error = is_finite(element->observed) ? element->error : kInfinity;
    curve.points.push_back(
        {value, static_cast<double>(error / unit), static_cast<double>(element->allowed.hard / unit)});
  }
  return curve.points.size() < 3 ? std::nullopt : std::optional(curve);
}

}  // namespace ulpfuzz
