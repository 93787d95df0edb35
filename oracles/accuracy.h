// How accurate a result is, whether or not it is inside its bound.
#pragma once

#include "oracles/truth.h"

namespace ulpfuzz {

struct Accuracy {
  // The decided elements with a formula. A constant result counts as one.
  std::int64_t elements = 0;
  // Their mean loss of bits, where a correctly rounded element loses none.
  double lost_bits = 0;
  // The one that is furthest over its tight bound, or nearest to it.
  Verdict worst;
};

// Of no elements, unless the call returned results of the right form.
Accuracy accuracy_of(const Trial& trial, const Observation& observation, const Profile& profile,
                     Truth& truth);

// One element of one output, whether it passes or not. Empty where the call returned no such element, or the
// reference cannot decide it.
std::optional<Verdict> element_of(const Trial& trial, const Observation& observation, const Profile& profile,
                                  int output, const Index& index);

// About how many times the relative error of the inputs shows in this element, by the formula. Empty where
// the element is zero, not finite or not a float.
std::optional<Wide> condition_at(const Trial& trial, const Verdict& element, const Profile& profile);

}  // namespace ulpfuzz
