// What a user's kernel may do otherwise than its reference, though a library is expected not to.
#pragma once

#include "oracles/truth.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

bool is_users_kernel(const Trial& trial);

// Whether the element is sound for a sum that is not split, however long. Few kernels are written for such
// rows.
bool fits_long_sum(const Trial& trial, const Output& output, const Verdict& verdict, const Profile& profile,
                   Truth& truth);

// A fused kernel multiplies in its own order, and scales a sum after it is taken, as attention kernels do.
bool may_leave_range_in_other_order(const Trial& trial, const Output& output, const Profile& profile);

}  // namespace ulpfuzz
