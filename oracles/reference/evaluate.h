// Evaluates a formula graph: the true value of each element, and the error allowed for it.
#pragma once

#include <optional>
#include <vector>

#include "core/program/tensor.h"
#include "core/spec/graph.h"
#include "oracles/reference/array.h"

namespace ulpfuzz {

enum class Precision : std::uint8_t {
  kExtended,        // 64 bits: 11 more than float64. For the search.
  kMultiprecision,  // 200 bits, on MPFR and MPC. To confirm a finding.
};

struct EvaluationContext {
  const Graph& graph;
  const std::vector<SharedTensor>& inputs;
  // Needed only where a root depends on an observed output.
  const std::vector<Tensor>* observed;
  const Profile& profile;
  Budget& budget;
};

// Returns one array for each root, or nothing if the budget runs out.
std::optional<std::vector<Array<Extended>>> evaluate(const EvaluationContext& evaluation,
                                                     const std::vector<NodeId>& roots, Precision precision);

// Computes one element of `root` from only the elements that it depends on, with the same result as
// `evaluate`. Returns nothing if the budget runs out.
std::optional<Bounded<Extended>> evaluate_at(const EvaluationContext& evaluation, NodeId root,
                                             const Index& index, Precision precision);

// Applies one step, which is not an input, to arrays. Throws TooCostly.
Array<Extended> evaluate_step(const Graph& graph, const Node& node,
                              const std::vector<Array<Extended>>& operands, const Profile& profile,
                              Budget& budget);

}  // namespace ulpfuzz
