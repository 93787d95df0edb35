// The special functions that are computed in long double for both of the evaluator's number types. Their
// errors are tens of its roundings, and so a few hundredths of a float64's ULP.
#pragma once

#include "core/spec/primitive.h"
#include "tolerance/dtype.h"

namespace ulpfuzz {

inline bool is_special_of_two(Primitive function) {
  return function == Primitive::kGammainc || function == Primitive::kGammaincc ||
         function == Primitive::kZeta;
}

// Each returns NaN outside its domain, and throws std::exception where it cannot give a value.

// kY0, kY1, kK0e, kK1e, kAiryAi and kExpi.
Extended special_function(Primitive function, Extended x);
Extended special_function(Primitive function, Extended a, Extended x);
// The regularised incomplete beta function.
Extended incomplete_beta(Extended a, Extended b, Extended x);

}  // namespace ulpfuzz
