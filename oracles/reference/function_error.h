// How far a function's value can move while its arguments move within their errors. These carry the
// ends of each interval through the function, not a derivative, so they hold at kinks and far from linearity.
#pragma once

#include "core/spec/primitive.h"
#include "tolerance/bounded.h"

namespace ulpfuzz {

// `value` is the function at the true arguments. The error is infinite where no bound can be given.
Error real_function_error(Primitive function, const Bounded<Extended>& x, Extended value);
Error complex_function_error(Primitive function, const Bounded<Extended>& z, Number value);
// Also for kRemainder, kFloorDivide, kMaximum and kCopysign.
Error binary_function_error(Primitive function, const Bounded<Extended>& a, const Bounded<Extended>& b,
                            Extended value);

// kSign, kFloor, kCeil, kTrunc or kRound.
Extended step_function(Primitive function, Extended x);

// Whether the error of `x` reaches outside the function's domain. The functions above clip it to the domain.
bool may_leave_domain(Primitive function, const Bounded<Extended>& x);

Error incomplete_beta_error(const Bounded<Extended>& a, const Bounded<Extended>& b,
                            const Bounded<Extended>& x, Extended value);

}  // namespace ulpfuzz
