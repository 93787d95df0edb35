#include "oracles/truth.h"

#include <algorithm>

namespace ulpfuzz {

std::optional<std::vector<Array<Wide>>> Truth::compute(const std::vector<NodeId>& roots,
                                                       const std::vector<Tensor>* observed,
                                                       const Profile& profile) {
  Budget budget;
  auto arrays = evaluate({trial_.formula.graph, inputs_, observed, profile, budget}, roots, depth_);
  work_ += budget.spent();
  return arrays;
}

const Array<Wide>* Truth::of(NodeId node, const Profile& profile) {
  if (!node) return nullptr;
  const auto found = std::find_if(known_.begin(), known_.end(), [&](const Known& each) {
    return each.node == node && each.profile == profile;
  });
  const Known& known = found != known_.end()
                           ? *found
                           : known_.emplace_back(Known{node, profile, compute({node}, nullptr, profile)});
  return known.arrays ? &known.arrays->front() : nullptr;
}

}  // namespace ulpfuzz
