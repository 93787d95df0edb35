// Tells where a fused kernel may take other steps than its formula, for the relaxations that kernels get.
#pragma once

#include "core/cases/test_case.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

// Returns a profile that allows two steps that the reference lacks: scaling terms before their sum, and
// taking an exponential in base 2, as every GPU does. Each acts like a rounding of the inputs.
Profile with_rescaled_inputs(const TestCase& test, const Output& output, Profile profile);

// A product with a mask need not read what is masked, and so need not hand on its NaN.
bool may_skip_masked_terms(const TestCase& test, const Output& output);

// Whether an infinite input goes into a sum of exponentials, which a kernel may rescale by zero as it goes.
bool has_infinite_term(const TestCase& test, const Output& output);

// A fused kernel multiplies in its own order, and scales a sum after it is taken, as attention kernels do.
bool may_leave_range_in_other_order(const TestCase& test, const Output& output, const Profile& profile);
// Whether a result is what overflow or underflow leaves. An ordinary wrong number is not, whatever the inputs
// hold.
bool is_lost_to_range(Number observed, DType dtype, const Profile& profile);

}  // namespace ulpfuzz
