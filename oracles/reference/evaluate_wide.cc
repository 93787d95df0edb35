#include "oracles/reference/sampler.h"

namespace ulpfuzz {

std::optional<std::vector<Array<Extended>>> evaluate(const EvaluationContext& evaluation,
                                                     const std::vector<NodeId>& roots, Precision precision) {
  try {
    return precision == Precision::kExtended ? evaluate_in<Extended>(evaluation, roots)
                                             : evaluate_precisely(evaluation, roots);
  } catch (const TooCostly&) {
    return std::nullopt;
  }
}

std::optional<std::vector<Bounded<Extended>>> evaluate_at(const EvaluationContext& evaluation, NodeId root,
                                                          const std::vector<std::int64_t>& positions,
                                                          Memo& memo) {
  try {
    const Array<Extended> row = Sampler(evaluation, memo).at(root, positions);
    std::vector<Bounded<Extended>> elements;
    walk(row.shape, row.strides, row.offset, [&](std::int64_t at) { elements.push_back(row[at]); });
    return elements;
  } catch (const TooCostly&) {
    return std::nullopt;
  }
}

}  // namespace ulpfuzz
