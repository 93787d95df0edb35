// The verdict on one element.
#pragma once

#include <cstdint>

#include "tolerance/bounded.h"

namespace ulpfuzz {

// In order of severity.
enum class Outcome : std::uint8_t { kPass, kUndecided, kSuspect, kFail };

// A miss says in which way an element differs from its reference.
enum class Miss : std::uint8_t {
  kValue,        // Both are finite, and too far apart.
  kNan,          // NaN for a number.
  kInfinity,     // Infinity for something else.
  kFinite,       // A finite number for NaN, infinity or a pole.
  kSmallerPart,  // A complex result is right by norm, but its smaller part is not.
};

struct ElementOutcome {
  Outcome outcome = Outcome::kPass;
  Miss miss = Miss::kValue;
  Extended error = 0;  // Infinite where the two are of different classes.
  Error allowed;

  // Returns the error divided by the hard bound.
  [[nodiscard]] Extended ratio() const { return error == 0 ? 0 : error / allowed.hard; }
};

// Returns the error bound of `reference` once it is rounded to an output of type `dtype`.
Error allowance(const Bounded<Extended>& reference, DType dtype, const Profile& profile);

// Judges an element of an output of type `dtype`. The sign of zero is not judged. An element inside
// a bound that is wider than the answer is undecided. A failure is only suspect where the formula
// itself leaves the accumulator's range, since an implementation that follows it fails too.
ElementOutcome judge_element(Number observed, const Bounded<Extended>& reference, DType dtype,
                             const Profile& profile);

// Judges whether two sides of an identity agree within the sum of their errors.
ElementOutcome judge_identity(const Bounded<Extended>& left, const Bounded<Extended>& right);

}  // namespace ulpfuzz
