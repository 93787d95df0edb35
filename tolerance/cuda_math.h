// What NVIDIA states of its math library's accuracy.
#pragma once

#include <string_view>

#include "tolerance/profile.h"

namespace ulpfuzz {

// The allowance for one function, named as in descriptions. It is never less than `usual`, since a library
// may not compute the op with a single call of NVIDIA's function.
Error cuda_function_ulps(std::string_view function, const Format& accumulator, Error usual);

// From |x| = 8 on, NVIDIA states only an absolute error for j0 and j1. It goes into the hard bound alone,
// since some libraries have Bessel functions of their own.
Error cuda_bessel_error(Extended x, const Format& accumulator);

}  // namespace ulpfuzz
