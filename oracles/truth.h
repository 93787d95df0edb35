// A trial's reference values, computed when first asked for and shared between targets and oracles.
#pragma once

#include <deque>

#include "engine/generate/trial.h"
#include "oracles/reference/evaluate.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// The oracle that holds a trial's result to its formula.
inline OracleName oracle_of(const Trial& trial) {
  return trial.drawn.derivatives.empty() ? OracleName::kReference : OracleName::kGradient;
}

class Truth {
 public:
  Truth(const Trial& trial, Depth depth) : trial_(trial), inputs_(trial.drawn.tensors()), depth_(depth) {}

  // Null where the node is unset or too costly. The array lives as long as this does.
  const Array<Wide>* of(NodeId node, const Profile& profile);
  // Nodes that read one target's outputs, such as the sides of a check.
  std::optional<std::vector<Array<Wide>>> given(const std::vector<NodeId>& roots,
                                                const std::vector<Tensor>& observed, const Profile& profile) {
    return compute(roots, &observed, profile);
  }

  // In elements computed.
  [[nodiscard]] std::int64_t work() const { return work_; }

 private:
  std::optional<std::vector<Array<Wide>>> compute(const std::vector<NodeId>& roots,
                                                  const std::vector<Tensor>* observed,
                                                  const Profile& profile);

  struct Known {
    NodeId node;
    Profile profile;
    std::optional<std::vector<Array<Wide>>> arrays;
  };

  const Trial& trial_;
  std::vector<SharedTensor> inputs_;
  Depth depth_;
  std::deque<Known> known_;
  std::int64_t work_ = 0;
};

}  // namespace ulpfuzz
