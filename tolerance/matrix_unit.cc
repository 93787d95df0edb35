#include "tolerance/matrix_unit.h"

namespace ulpfuzz {

const Format& factor_format(const StepArithmetic& precision, std::size_t side) {
  if (precision.factors) return format_of((*precision.factors)[side]);
  return precision.uses_tf32_units() ? kTf32 : format_of(precision.dtype);
}

const TensorCore* tensor_core_for(const StepArithmetic& precision) {
  if (!precision.profile.has_tensor_cores || precision.accumulator.digits > 24) return nullptr;
  const auto unit_for = [&](UnitInput input) {
    return &tensor_core_of(precision.profile.compute_capability, input);
  };
  const DType dtype = precision.factors ? precision.factors->front() : precision.dtype;
  if (precision.factors && is_quantized(dtype)) return unit_for(UnitInput::kFloat8);
  if (precision.uses_tf32_units()) return unit_for(UnitInput::kTf32);
  if (!is_narrow(dtype)) return nullptr;
  return unit_for(dtype == DType::kBFloat16 ? UnitInput::kBFloat16 : UnitInput::kFloat16);
}

Error tensor_core_excess(const TensorCore& unit, const StepArithmetic& precision, std::int64_t terms) {
  const Error plain = precision.summation(terms);
  // The cap on a plain sum's constant holds here too. 3xTF32 takes three products for each term.
  const std::int64_t products = std::min(terms, static_cast<std::int64_t>(precision.profile.sum_cap)) *
                                (precision.multiplies_in_3xtf32() ? 3 : 1);
  // Truncations all lean one way, so the tight bound takes them in full. It keeps the plain sum's too, for
  // the parts of a split sum.
  const Extended truncated = relative_error(unit, products);
  return {truncated, std::max(plain.tight + truncated - plain.hard, 0.0L)};
}

Extended subnormal_excess(Extended size, std::size_t side, const StepArithmetic& precision) {
  const Format& format = factor_format(precision, side);
  if (size == 0 || size >= format.min_normal) return 0;
  const TensorCore* unit = tensor_core_for(precision);
  return unit == nullptr ? 0 : alignment_loss(*unit, unit->block) * format.min_normal;
}

}  // namespace ulpfuzz
