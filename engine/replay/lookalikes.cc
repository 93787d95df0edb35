#include "engine/replay/lookalikes.h"

#include "engine/trace/nearby.h"

namespace ulpfuzz {

std::vector<TestCase> lookalikes_of(const AsMade& made, const Generator& generator) {
  std::vector<TestCase> lookalikes;
  for (const std::int64_t most : {kLongestShort, kLargestUnrepeated}) {
    if (std::optional<TestCase> test = nearest_case(made, generator, most))
      lookalikes.push_back(std::move(*test));
    if (made.test.drawn.elements() <= most) break;
  }
  return lookalikes;
}

std::vector<TestCase> lookalikes_of(const TestCase& saved, const Generator& generator) {
  const Case& drawn = saved.drawn;
  const bool is_gradient =
      drawn.derivatives.size() == 1 && drawn.derivatives.front().mode == Derivative::Mode::kReverse;
  if (drawn.steps.size() > 1 || saved.variation || saved.may_be_invalid() ||
      (!drawn.derivatives.empty() && !is_gradient))
    return {};
  // Each argument is matched as if the binding passed it on by its bare name.
  const Value::List& arguments = drawn.steps.front().arguments;
  std::vector<Expr> names(arguments.size());
  Correspondence pairs;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    names[i].form = Expr::Form::kName;
    names[i].slot = static_cast<int>(i);
    pairs.emplace_back(&names[i], arguments[i]);
  }
  std::vector<RecordedTensor> tensors;
  for (const Input& input : drawn.own_inputs()) tensors.push_back({input.tensor->dtype, input.tensor->shape});
  const std::optional<Match> found =
      match(saved.binding(), {pairs, tensors, std::nullopt, generator.dialect()});
  return found ? lookalikes_of(AsMade{saved, {*found}}, generator) : std::vector<TestCase>{};
}

}  // namespace ulpfuzz
