// What a user's kernel may do otherwise than its reference, though a library is expected not to.
#pragma once

#include "engine/generate/trial.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

bool is_users_kernel(const Trial& trial);

// The profile for steps that the reference does not have: terms that are scaled before their sum, and an
// exponential that is taken in base 2, as on every GPU. Each is like a rounding of the inputs.
Profile with_rescaled_inputs(const Trial& trial, const Output& output, Profile profile);

// The profile for a sum that is not split, however long. Few kernels are written for such rows.
Profile with_long_sums(Profile profile);

// A product with a mask need not read what is masked, and so need not hand on its NaN.
bool may_skip_masked_terms(const Trial& trial, const Output& output);

// Whether an infinite input goes into a sum of exponentials, which a kernel may rescale by zero as it goes.
bool has_infinite_term(const Trial& trial, const Output& output);

// A fused kernel multiplies in its own order, and scales a sum after it is taken, as attention kernels do.
bool may_leave_range_in_other_order(const Trial& trial, const Output& output, const Profile& profile);
// Whether a result is what overflow or underflow leaves. An ordinary wrong number is not, whatever the inputs
// hold.
bool is_lost_to_range(Number observed, DType dtype, const Profile& profile);

}  // namespace ulpfuzz
