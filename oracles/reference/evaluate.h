// Evaluates a formula graph: the true value of each element, and the error allowed for it.
#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "engine/call/tensor.h"
#include "engine/spec/graph.h"
#include "oracles/reference/array.h"

namespace ulpfuzz {

enum class Depth : std::uint8_t {
  kWide,     // 64 bits: 11 more than float64. For the search.
  kPrecise,  // 200 bits, on MPFR and MPC. To confirm a finding.
};

struct Evaluation {
  const Graph& graph;
  const std::vector<SharedTensor>& inputs;
  // Needed only where a root depends on an observed output.
  const std::vector<Tensor>* observed;
  const Profile& profile;
  Budget& budget;
};

// One array for each root. Empty where the budget does not allow it.
std::optional<std::vector<Array<Wide>>> evaluate(const Evaluation& evaluation,
                                                 const std::vector<NodeId>& roots, Depth depth);

// For each node, the costly elements that have been computed, by row-major position.
using Memo = std::vector<std::unordered_map<std::int64_t, Bounded<Wide>>>;

// Only these elements of `root`, from only what they depend on, at Depth::kWide. They are what `evaluate`
// gives. Empty where the budget does not allow it. `memo` may be kept for the same inputs and profile.
std::optional<std::vector<Bounded<Wide>>> evaluate_at(const Evaluation& evaluation, NodeId root,
                                                      const std::vector<std::int64_t>& positions, Memo& memo);

}  // namespace ulpfuzz
