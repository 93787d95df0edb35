// The tensors of an out-of-tree device may be of a subclass that overrides methods. A user's `x[i] = y`
// reaches such an override, and a binding's `torch.Tensor.__setitem__(x, i, y)` does not.
#pragma once

#include "core/cases/target_info.h"
#include "core/program/program.h"

namespace ulpfuzz {

// Whether the device is neither a CPU nor CUDA.
bool may_override_methods(const TargetInfo& target);

// On such a device, each call of LIBRARY.Class.method(x, ...) becomes x.method(...).
Program with_bound_methods(Program program, const TargetInfo& target);

}  // namespace ulpfuzz
