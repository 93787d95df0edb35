// The values of library functions, for Extended and Precise. Their errors are in function_error.h.
#pragma once

#include <utility>

#include "core/spec/primitive.h"

namespace ulpfuzz {

// NaN outside the domain, and at a pole that has no sign. Throws std::exception where Boost.Math gives up.
template <class Real>
Real real_function(Primitive function, const Real& x);

// The principal value, with the sign of a zero choosing the side of a cut, as in C99.
template <class Real>
std::pair<Real, Real> complex_function(Primitive function, const Real& re, const Real& im);

// kPow, kAtan2, kHypot and kFmod, as in C99.
template <class Real>
Real binary_function(Primitive function, const Real& a, const Real& b);

}  // namespace ulpfuzz
