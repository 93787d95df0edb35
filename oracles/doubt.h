// Whether an element that did not fail has been shown to be right.
//
// A derived bound is a worst case, and a relaxation says only what a sound implementation could do. Neither
// vouches for an error as large as the value. An element that is near the truth needs neither.
#pragma once

#include <optional>

#include "oracles/truth.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

enum class Certainty : std::uint8_t { kDecided, kUndecided, kInDoubt };

// For one target's result of one output.
class Doubts {
 public:
  Doubts(const Trial& trial, Truth& truth, const Profile& profile, std::size_t output,
         const Tensor& observed);

  // For an element that passes, or that its bound leaves undecided.
  Certainty of_fit(std::int64_t flat, const Bounded<Wide>& truth, const ElementFit& fit);
  // For an element that is past its tight bound.
  Certainty of_verdict(const Verdict& verdict);

 private:
  bool is_gross(Number observed, Number expected);
  Wide scale();
  Wide smallest_term();
  bool has_peer(std::int64_t flat);
  bool is_at_kink(std::int64_t flat, const Bounded<Wide>& truth);

  const Trial& trial_;
  Truth& truth_;
  const Profile& profile_;
  std::size_t output_;
  const Tensor& observed_;
  // The user asks about this very result, where a campaign may go on to another case.
  bool is_asked_about_;
  std::optional<Wide> scale_;
  std::optional<Wide> smallest_term_;
  std::optional<std::vector<const Tensor*>> results_;
};

}  // namespace ulpfuzz
