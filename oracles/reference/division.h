// Integer division of real numbers, as Python defines it.
#pragma once

#include <cmath>

#include "oracles/reference/functions.h"
#include "tolerance/format.h"

namespace ulpfuzz {

template <class Real>
bool wraps_around(const Real& truncated_remainder, const Real& divisor) {
  return (truncated_remainder < 0 && divisor > 0) || (truncated_remainder > 0 && divisor < 0);
}

// The floor of the exact quotient: 1.0 // 0.1 is 9, because the float 0.1 is above one tenth.
template <class Real>
Real floor_quotient(const Real& a, const Real& b) {
  if (b == 0) return a / b;
  const Real rest = binary_function(Primitive::kFmod, a, b);
  const Extended truncated = std::rint(static_cast<Extended>((a - rest) / b));
  return Real(wraps_around(rest, b) ? truncated - 1 : truncated);
}

}  // namespace ulpfuzz
