// A test case's reference values, computed when first asked for and shared between targets and oracles.
#pragma once

#include <list>
#include <map>

#include "core/cases/test_case.h"
#include "oracles/policy.h"
#include "oracles/reference/evaluate.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

namespace tiles {
struct Scan;
}

// The oracle that holds a test case's result to its formula.
inline OracleName oracle_of(const TestCase& test) {
  return test.drawn.derivatives.empty() ? OracleName::kReference : OracleName::kGradient;
}

// Elements with their row-major positions.
using Samples = std::vector<std::pair<std::int64_t, Bounded<Extended>>>;

// The scalar of oracles/reference/precise.h has at least this many bits.
inline constexpr int kMultiprecisionBits = 200;

class ReferenceValues {
 public:
  // With `samples`, the caller can do with sampled places, so less is computed whole.
  ReferenceValues(const TestCase& test, Precision precision, bool samples = false)
      : test_(test), inputs_(test.drawn.tensors()), precision_(precision), samples_(samples) {}

  // Returns null if the node is unset or too costly. The array lives as long as this object.
  const Array<Extended>* of(NodeId node, const Profile& profile);
  // Returns nothing if even that one element is too costly.
  std::optional<Bounded<Extended>> at(NodeId node, const Index& index, const Profile& profile);
  // Whether one element takes so little work that it may be computed only to be shown.
  [[nodiscard]] bool is_cheap(NodeId node, const Index& index) const;
  // Whether results are screened before any of the node is computed in scalar steps.
  [[nodiscard]] bool is_screened(NodeId node) const;
  // Screens one target's result of an output. Returns null if the output is
  // left to the scalar steps.
  const tiles::Scan* screen(const Tensor& observed, std::size_t output, const Profile& profile,
                            const Policy& policy);
  // Returns what `screen` gave for this result, or null.
  [[nodiscard]] const tiles::Scan* screening_of(const Tensor& observed) const;
  // Computes nodes that read one target's outputs, such as the sides of a check.
  std::optional<std::vector<Array<Extended>>> given(const std::vector<NodeId>& roots,
                                                    const std::vector<Tensor>& observed,
                                                    const Profile& profile) {
    return compute(roots, &observed, profile);
  }

  // The results in `observations` are the ones to be screened, and guide the choice of samples. They must
  // outlive this object.
  void observe(std::span<const Observation> observations) {
    observations_ = observations;
    screened_.clear();
  }
  // Returns each observation's result for one output, if that result has the formula's shape.
  [[nodiscard]] std::vector<const Tensor*> results_for(std::size_t output) const;
  // Samples an output that `of` cannot give, at as many places as about a second of work allows.
  const Samples& samples_of(std::size_t output, const Profile& profile);
  // Samples a node that `given` cannot give. Nodes of one shape get the same places, in the same order.
  Samples samples_given(NodeId node, const std::vector<Tensor>& observed, const Profile& profile);

  // Returns the fewest digits that any value so far was computed with.
  [[nodiscard]] int bits() const { return bits_; }
  // Counts the scalar steps so far, and the work on tiles as the number of those that take as long.
  [[nodiscard]] std::int64_t work() const { return work_; }

 private:
  struct OfProfile {
    Profile profile;
    std::map<int, std::optional<std::vector<Array<Extended>>>> arrays;
    std::map<std::size_t, Samples> samples;
    // For each node, the work that its single elements have taken.
    std::map<int, Extended> work_of_elements;
  };
  struct Screened {
    const Tensor* observed;
    Profile profile;
    std::shared_ptr<const tiles::Scan> scan;
  };

  OfProfile& known_for(const Profile& profile);
  std::optional<std::vector<Array<Extended>>> compute(const std::vector<NodeId>& roots,
                                                      const std::vector<Tensor>* observed,
                                                      const Profile& profile);
  Samples sample(NodeId node, const std::vector<std::int64_t>& places, const std::vector<Tensor>* observed,
                 const Profile& profile);
  std::optional<Bounded<Extended>> compute_at(NodeId node, const Index& index,
                                              const std::vector<Tensor>* observed, const Profile& profile);
  [[nodiscard]] Extended work_at(NodeId node, const Index& index) const;
  [[nodiscard]] bool has_constant_inputs() const;
  [[nodiscard]] bool stays_constant(NodeId node) const;

  const TestCase& test_;
  std::vector<SharedTensor> inputs_;
  Precision precision_;
  bool samples_;
  int bits_ = kMultiprecisionBits;
  std::span<const Observation> observations_;
  std::list<OfProfile> known_;
  std::vector<Screened> screened_;
  std::int64_t work_ = 0;
};

}  // namespace ulpfuzz
