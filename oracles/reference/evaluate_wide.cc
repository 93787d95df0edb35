#include "oracles/reference/sampler.h"

namespace ulpfuzz {

std::optional<std::vector<Array<Wide>>> evaluate(const Evaluation& evaluation,
                                                 const std::vector<NodeId>& roots, Depth depth) {
  try {
    return depth == Depth::kWide ? evaluate_in<Wide>(evaluation, roots)
                                 : evaluate_precisely(evaluation, roots);
  } catch (const TooCostly&) {
    return std::nullopt;
  }
}

std::optional<std::vector<Bounded<Wide>>> evaluate_at(const Evaluation& evaluation, NodeId root,
                                                      const std::vector<std::int64_t>& positions,
                                                      Memo& memo) {
  try {
    const Array<Wide> row = Sampler(evaluation, memo).at(root, positions);
    std::vector<Bounded<Wide>> elements;
    walk(row.shape, row.strides, row.offset, [&](std::int64_t at) { elements.push_back(row[at]); });
    return elements;
  } catch (const TooCostly&) {
    return std::nullopt;
  }
}

}  // namespace ulpfuzz
