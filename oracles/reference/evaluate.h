// Evaluates a formula graph: the true value of each element, and the error allowed for it.
#pragma once

#include <optional>
#include <unordered_map>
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

// For each node, the costly elements that have been computed, by row-major position.
using Memo = std::vector<std::unordered_map<std::int64_t, Bounded<Extended>>>;

// Computes only the given elements of `root`, in extended precision, with the same results as `evaluate`.
// Returns nothing if the budget runs out. `memo` may be reused for the same inputs and profile.
std::optional<std::vector<Bounded<Extended>>> evaluate_at(const EvaluationContext& evaluation, NodeId root,
                                                          const std::vector<std::int64_t>& positions,
                                                          Memo& memo);

}  // namespace ulpfuzz
