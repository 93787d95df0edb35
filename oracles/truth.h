// A trial's reference values, computed when first asked for and shared between targets and oracles.
#pragma once

#include <deque>
#include <map>

#include "engine/generate/trial.h"
#include "oracles/reference/evaluate.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// The oracle that holds a trial's result to its formula.
inline OracleName oracle_of(const Trial& trial) {
  return trial.drawn.derivatives.empty() ? OracleName::kReference : OracleName::kGradient;
}

// Elements with their row-major positions.
using Samples = std::vector<std::pair<std::int64_t, Bounded<Wide>>>;

// A recorded call may be far too large to compute whole, and only such a call has samples.
class Truth {
 public:
  Truth(const Trial& trial, Depth depth) : trial_(trial), inputs_(trial.drawn.tensors()), depth_(depth) {}

  // Null where the node is unset or too costly. The array lives as long as this does.
  const Array<Wide>* of(NodeId node, const Profile& profile);
  // Empty where even that one element is too costly.
  std::optional<Bounded<Wide>> at(NodeId node, const Index& index, const Profile& profile);
  // Nodes that read one target's outputs, such as the sides of a check.
  std::optional<std::vector<Array<Wide>>> given(const std::vector<NodeId>& roots,
                                                const std::vector<Tensor>& observed, const Profile& profile) {
    return compute(roots, &observed, profile);
  }

  // Samples are chosen by what these hold. They must outlive this.
  void aim_samples(const std::vector<Observation>& observations) { observations_ = &observations; }
  // What they hold for one output, where that has the formula's shape.
  [[nodiscard]] std::vector<const Tensor*> results_for(std::size_t output) const;
  // For an output that `of` cannot give: as many as a second or so of work allows.
  const Samples& samples_of(std::size_t output, const Profile& profile);
  // The same for `given`. Nodes of one shape are sampled at the same places, in the same order.
  Samples samples_given(NodeId node, const std::vector<Tensor>& observed, const Profile& profile);

  // In elements computed.
  [[nodiscard]] std::int64_t work() const { return work_; }

 private:
  struct OfProfile {
    Profile profile;
    std::map<int, std::optional<std::vector<Array<Wide>>>> arrays;
    std::map<std::size_t, Samples> samples;
    Memo memo;
  };

  OfProfile& known_for(const Profile& profile);
  std::optional<std::vector<Array<Wide>>> compute(const std::vector<NodeId>& roots,
                                                  const std::vector<Tensor>* observed,
                                                  const Profile& profile);
  Samples sample(NodeId node, const std::vector<std::int64_t>& places, const std::vector<Tensor>* observed,
                 const Profile& profile, Memo& memo);

  const Trial& trial_;
  std::vector<SharedTensor> inputs_;
  Depth depth_;
  const std::vector<Observation>* observations_ = nullptr;
  std::deque<OfProfile> known_;
  std::int64_t work_ = 0;
};

}  // namespace ulpfuzz
