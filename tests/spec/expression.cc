#include "tests/spec/expression.h"

#include <stdexcept>

namespace ulpfuzz {

SharedTensor tensor_of(DType dtype, const Shape& shape, const std::vector<Number>& values) {
  Tensor tensor = filled(dtype, shape, {});
  for (std::int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, values.at(i));
  return std::make_shared<const Tensor>(std::move(tensor));
}

SharedTensor vector_of(DType dtype, const std::vector<Extended>& values) {
  std::vector<Number> numbers;
  numbers.reserve(values.size());
  for (const Extended value : values) numbers.push_back({value});
  return tensor_of(dtype, {std::ssize(values)}, numbers);
}

std::vector<Bounded<Extended>> elements_of(const Array<Extended>& array) {
  std::vector<Bounded<Extended>> elements;
  walk(array.shape, array.strides, array.offset, [&](std::int64_t at) { elements.push_back(array[at]); });
  return elements;
}

std::vector<Bounded<Extended>> Expression::elements(NodeId node, Precision precision) const {
  Budget budget;
  const auto arrays = evaluate({graph, inputs, nullptr, profile, budget}, {node}, precision);
  if (!arrays) throw std::runtime_error("the reference found the formula too costly");
  return elements_of(arrays->front());
}

Expression expression(const std::string& text, const std::vector<SharedTensor>& inputs, DType dtype) {
  static Catalog catalog(kConfigs, "torch");
  std::string source = "op expression" + std::to_string(catalog.ops().size()) + " {\n";
  Application step;
  for (int i = 0; i < std::ssize(inputs); ++i) {
    source += "arg " + std::string(1, static_cast<char>('a' + i)) + ": none\n";
    step.arguments.push_back({NodeId{i}});
  }
  source += "out y: " + std::string(name_of(dtype)) + " = " + text + "\n}";
  catalog.add_text(source, "expression.ulp");
  step.op = &catalog.ops().back();
  Formula formula = build_formula({step}, inputs, catalog.dialect());
  return {std::move(formula.graph), inputs, formula.outputs.front().reference};
}

}  // namespace ulpfuzz
