// Says which arithmetic each step of a formula is held to.
#pragma once

#include "core/spec/graph.h"
#include "tolerance/cuda_math.h"

namespace ulpfuzz {

// Integer arithmetic is exact wherever Extended is.
inline constexpr Format kIntegerArithmetic{{.digits = 63,
                                            .unit_roundoff = 0x1p-63L,
                                            .lowest = -kInfinity,
                                            .max = kInfinity,
                                            .overflow = Overflow::kInfinity}};

inline StepArithmetic precision_of(const Node& node, const Profile& profile) {
  if (node.kind <= Kind::kInteger) return {profile, kIntegerArithmetic};
  const bool is_dot = node.primitive == Primitive::kDot || node.primitive == Primitive::kDotOnto;
  const bool is_narrow = node.is_narrow || (profile.accumulates_products_in_float16 && is_dot &&
                                            node.precision == DType::kFloat16);
  StepArithmetic precision{profile,
                           format_of(is_narrow ? node.precision : profile.accumulator_of(node.precision)),
                           node.precision};
  precision.routine = node.routine;
  precision.factors = node.factors;
  if (profile.uses_cuda_math) {
    precision.function_ulps = cuda_function_ulps(primitive_signature(node.primitive).name,
                                                 precision.accumulator, profile.function_ulps);
  }
  return precision;
}

}  // namespace ulpfuzz
