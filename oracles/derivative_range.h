// Tells whether the products inside a derivative may leave the range of its dtype.
#pragma once

#include "oracles/reference_values.h"

namespace ulpfuzz {

// Serves one target's result of one derivative.
class DerivativeRange {
 public:
  DerivativeRange(const TestCase& test, ReferenceValues& reference, const Profile& profile)
      : test_(test), reference_(reference), profile_(profile) {}

  bool may_be_left(const Output& output, const Verdict& miss);

 private:
  // Says how far from 1 the products may get, in binades.
  struct Reach {
    Extended of_factors = 0;
    Extended of_seeds = 0;
  };

  Reach reach_at(const Output& output, const Index& index);

  const TestCase& test_;
  ReferenceValues& reference_;
  const Profile& profile_;
  // Kept where the reach is the same for every element.
  std::optional<Reach> reach_everywhere_;
  std::optional<bool> has_factors_;
};

}  // namespace ulpfuzz
