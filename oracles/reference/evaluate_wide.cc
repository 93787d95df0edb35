#include "oracles/reference/crop.h"
#include "oracles/reference/evaluator.h"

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

std::optional<Bounded<Extended>> evaluate_at(const EvaluationContext& evaluation, NodeId root,
                                             const Index& index, Precision precision) {
  const Crop part = crop({evaluation.graph, {root}}, element_box(index));
  std::vector<SharedTensor> inputs(part.sources.size());
  std::vector<Tensor> observed(part.sources.size());
  for (std::size_t i = 0; i < part.sources.size(); ++i) {
    const auto& [id, box] = part.sources[i];
    const Node& node = evaluation.graph[id];
    if (node.primitive == Primitive::kObserved) {
      observed[i] = cropped(evaluation.observed->at(node.attribute(0)), box);
    } else {
      const SharedTensor& whole = evaluation.inputs.at(node.attribute(0));
      inputs[i] = box.shape == whole->shape ? whole : std::make_shared<const Tensor>(cropped(*whole, box));
    }
  }
  const auto arrays =
      evaluate({part.graph, inputs, &observed, evaluation.profile, evaluation.budget}, part.roots, precision);
  return arrays ? std::optional(arrays->front()[arrays->front().offset]) : std::nullopt;
}

Array<Extended> evaluate_step(const Graph& graph, const Node& node,
                              const std::vector<Array<Extended>>& operands, const Profile& profile,
                              Budget& budget) {
  return compute(node, operands, {graph, {}, nullptr, profile, budget});
}

}  // namespace ulpfuzz
