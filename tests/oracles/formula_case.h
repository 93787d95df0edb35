// A test case of any formula, on large tensors of ordinary values.
#pragma once

#include "engine/trace/tensor_values.h"
#include "tests/generate/shipped_cases.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {

inline SharedTensor normal_tensor(DType dtype, const Shape& shape, std::uint64_t seed) {
  return std::make_shared<const Tensor>(
      stand_in({dtype, shape, contiguous_layout(shape)}, seed, kLongPeriod));
}

// `text` calls the inputs a, b and so on, and its result has the first one's dtype. The binding only names
// it.
inline TestCase formula_case(const std::string& text, const std::vector<SharedTensor>& inputs) {
  const DType dtype = inputs.front()->dtype;
  const Expression made = expression(text, inputs, dtype);
  TestCase test{.bindings = {&shipped_binding("torch.add")}};
  test.drawn.steps = {{test.binding().op}};
  for (const SharedTensor& each : inputs) test.drawn.inputs.push_back({"", each});
  test.formula.graph = made.graph;
  test.formula.outputs = {{"y", dtype, made.graph[made.root].shape, made.root}};
  test.formula.step_outputs = {test.formula.outputs};
  return test;
}

}  // namespace ulpfuzz
