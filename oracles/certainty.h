// Whether an element that did not fail has been shown to be right.
//
// A derived bound is a worst case, and a relaxation says only what a sound implementation could do. Neither
// vouches for an error as large as the value. An element that is near the reference needs neither.
#pragma once

#include <optional>

#include "oracles/oracle.h"

namespace ulpfuzz {

enum class Certainty : std::uint8_t { kDecided, kUndecided, kInconclusive };

// An object serves one target's result of one output.
class Certainties {
 public:
  Certainties(const Witness& witness, std::size_t output, const Tensor& observed)
      : test_(witness.test),
        policy_(witness.policy),
        reference_(witness.reference),
        profile_(witness.profile),
        output_(output),
        observed_(observed) {}

  // Takes the result's scale from these true values and errors, so that the whole reference is not needed.
  void use_samples(const std::vector<std::pair<double, double>>& samples) { samples_ = &samples; }
  // The element must have passed, or been left undecided by its bound.
  Certainty of_outcome(std::int64_t flat, const Bounded<Extended>& reference, const ElementOutcome& outcome);
  // The element must be past its tight bound.
  Certainty of_verdict(const Verdict& verdict);

 private:
  Certainty by_nearness(std::int64_t flat, const Bounded<Extended>& reference, bool passes);
  bool is_gross(Number observed, Number expected);
  Extended scale();
  Extended smallest_term();
  bool has_peer(std::int64_t flat);
  bool is_at_kink(std::int64_t flat, const Bounded<Extended>& reference);

  const TestCase& test_;
  const Policy& policy_;
  ReferenceValues& reference_;
  const Profile& profile_;
  std::size_t output_;
  const Tensor& observed_;
  const std::vector<std::pair<double, double>>* samples_ = nullptr;
  std::optional<Extended> scale_;
  std::optional<Extended> smallest_term_;
  std::optional<std::vector<const Tensor*>> results_;
};

}  // namespace ulpfuzz
