// What NVIDIA states of its math library's accuracy.
#pragma once

#include <string_view>

#include "tolerance/profile.h"

namespace ulpfuzz {

// The allowance for one function, named as in descriptions. It is never less than `usual`, since a library
// may not compute the op with a single call of NVIDIA's function.
Error cuda_function_ulps(std::string_view function, const Format& accumulator, Error usual);

// Around the zeros of j0, j1 and lgamma, NVIDIA states no relative error. These two return the absolute error
// that is allowed there. It goes into the hard bound alone, since some libraries have functions of their own.
Error cuda_bessel_error(Extended x, const Format& accumulator);
Error cuda_lgamma_error(Extended x, const Format& accumulator);

}  // namespace ulpfuzz
