// Measures how accurate a result is, whether or not it is inside its bound.
#pragma once

#include "oracles/reference_values.h"

namespace ulpfuzz {

struct Accuracy {
  // The decided elements with a formula. A constant result counts as one, and a screened one counts its
  // samples.
  std::int64_t elements = 0;
  // The mean number of bits that those elements lose. A correctly rounded element loses none.
  double lost_bits = 0;
  // Every element that has a formula equals it, even those whose bound is too wide to decide them.
  bool is_exact = true;
  // The element whose error is the largest share of its tight bound.
  Verdict worst;
};

// The result counts no elements unless the call returned outputs of the right shape and dtype.
Accuracy accuracy_of(const TestCase& test, const Observation& observation, const Profile& profile,
                     ReferenceValues& reference);

// Returns the verdict on one element, even if it passes. Returns nothing if the call gave no such element, or
// if the reference cannot decide it.
std::optional<Verdict> element_of(const TestCase& test, const Observation& observation,
                                  const Profile& profile, int output, const Index& index);

// Estimates the factor by which the formula magnifies the inputs' relative error in this element. Returns
// nothing if the element is zero, not finite, not a float, or costly.
std::optional<Extended> condition_at(const TestCase& test, const Verdict& element, const Profile& profile);

}  // namespace ulpfuzz
