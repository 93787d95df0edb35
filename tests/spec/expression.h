// One formula in the description language, over given tensors, and its reference values.
#pragma once

#include <string>
#include <vector>

#include "core/spec/catalog.h"
#include "core/spec/formula.h"
#include "oracles/reference/evaluate.h"

namespace ulpfuzz {

inline constexpr const char* kConfigs = ULPFUZZ_SOURCE_DIR "/configs";

SharedTensor tensor_of(DType dtype, const Shape& shape, const std::vector<Number>& values);
SharedTensor vector_of(DType dtype, const std::vector<Extended>& values);

struct Expression {
  Graph graph;
  std::vector<SharedTensor> inputs;
  NodeId root;
  Profile profile;

  // Row by row. Throws where the reference finds the node too costly.
  [[nodiscard]] std::vector<Bounded<Extended>> elements(NodeId node, Precision precision) const;
  [[nodiscard]] std::vector<Bounded<Extended>> elements(Precision precision = Precision::kExtended) const {
    return elements(root, precision);
  }
};

// `text` calls the inputs a, b, c and so on, and is held to the arithmetic of an output of type `dtype`.
Expression expression(const std::string& text, const std::vector<SharedTensor>& inputs, DType dtype);

// Row by row.
std::vector<Bounded<Extended>> elements_of(const Array<Extended>& array);

}  // namespace ulpfuzz
