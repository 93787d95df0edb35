// How far a function's value can move while its arguments move within their errors. These carry the
// ends of each interval through the function, not a derivative, so they hold at kinks and far from linearity.
#pragma once

#include "engine/spec/primitive.h"
#include "tolerance/bounded.h"

namespace ulpfuzz {

// `value` is the function at the true arguments. Infinite where nothing can be said.
Error real_function_error(Primitive function, const Bounded<Wide>& x, Wide value);
Error complex_function_error(Primitive function, const Bounded<Wide>& z, Number value);
// Also for kRemainder, kFloorDivide, kMaximum and kCopysign.
Error binary_function_error(Primitive function, const Bounded<Wide>& a, const Bounded<Wide>& b, Wide value);

// kSign, kFloor, kCeil, kTrunc or kRound.
Wide step_function(Primitive function, Wide x);

// Whether the error of `x` reaches outside the function's domain. The errors above take it to stop there.
bool may_leave_domain(Primitive function, const Bounded<Wide>& x);

}  // namespace ulpfuzz
