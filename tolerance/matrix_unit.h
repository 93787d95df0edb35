// A sum of products as a GPU's matrix units may compute it. On any other profile it is a plain Sum.
#pragma once

#include "tolerance/accumulate.h"
#include "tolerance/tensor_core.h"

namespace ulpfuzz {

// Ten stored bits, and float32's exponent.
inline constexpr Format kTf32{{.digits = 11,
                               .unit_roundoff = 0x1p-11L,
                               .min_subnormal = 0x1p-136L,
                               .min_normal = 0x1p-126L,
                               .lowest = -0x1.ffcp127L,
                               .max = 0x1.ffcp127L,
                               .overflow = Overflow::kInfinity}};

// Returns the format in which a unit reads the left factors (`side` is 0) or the right ones.
const Format& factor_format(const StepArithmetic& precision, std::size_t side);
// Returns the unit that may compute the step, or null.
const TensorCore* tensor_core_for(const StepArithmetic& precision);
// Returns what the unit adds to the bound of a plain sum, relative to the sum of the terms' magnitudes.
Error tensor_core_excess(const TensorCore& unit, const StepArithmetic& precision, std::int64_t terms);
// A subnormal factor has the exponent of the least normal number, so its block is aligned more coarsely than
// its size suggests. Returns that loss as an error of the factor.
Extended subnormal_excess(Extended size, std::size_t side, const StepArithmetic& precision);

// A unit adds integers exactly while their magnitudes sum to at most this.
inline Extended largest_exact_sum(const TensorCore& unit) { return std::ldexp(2.0L, unit.sum_bits); }

// Widens a factor's error for the ways in which the unit may read it: rounded, truncated or flushed.
template <class Real>
Bounded<Real> as_factor(Bounded<Real> x, std::size_t side, const StepArithmetic& precision) {
  if (precision.profile.has_tensor_cores && x.is_exact())
    x.error = both(subnormal_excess(x.size(), side, precision));
  if (precision.dtype == DType::kBFloat16 && precision.profile.flushes_bfloat16_factors &&
      x.size() < format_of(DType::kBFloat16).min_normal)
    x.error = larger(x.error, both(x.size()));
  if (!precision.uses_tf32_units()) return x;
  const Number value = x.number();
  const bool is_kept =
      x.is_exact() && round_to(kTf32, value.re) == value.re && round_to(kTf32, value.im) == value.im;
  if (is_kept || !is_finite(value)) return x;
  const Extended size = x.size() + x.error.hard;
  // 3xTF32 splits a factor into two TF32 numbers, the smaller under 2^-10 of it. Rounding that one loses
  // 2^-21 of the factor, and leaving out the product of the two smaller parts loses as much again.
  x.error += both(precision.multiplies_in_tf32() ? ulp(kTf32, size) * (value.im == 0 ? 1 : 1.5L)
                                                 : std::max(0x1p-20L * size, kTf32.min_subnormal));
  x.flags |= kRounded;
  return x;
}

// Returns how many parts of a split sum may be stored in half precision. A part is at least one tensor-core
// step, and there are no more parts than a GPU has multiprocessors.
inline std::int64_t half_precision_parts(const StepArithmetic& precision, std::int64_t terms) {
  constexpr std::int64_t kShortestPart = 16;
  constexpr std::int64_t kMostParts = 128;
  const bool reduces_in_half = (precision.dtype == DType::kFloat16 && precision.profile.reduces_in_float16) ||
                               (precision.dtype == DType::kBFloat16 && precision.profile.reduces_in_bfloat16);
  return reduces_in_half && terms > kShortestPart ? std::min(terms / kShortestPart + 1, kMostParts) : 0;
}

template <class Real>
class ProductSum {
 public:
  explicit ProductSum(const StepArithmetic& precision) : precision_(precision), sum_(precision) {}

  void take(const Bounded<Real>& term, std::int64_t times = 1) { sum_.take(term, times); }

  [[nodiscard]] Bounded<Real> result() const {
    Bounded<Real> sum = sum_.result();
    const DType dtype = precision_.dtype;
    const Extended magnitudes = sum_.magnitudes();
    const TensorCore* unit = tensor_core_for(precision_);
    if (unit != nullptr &&
        (!sum_.is_exact_in(precision_.accumulator) || magnitudes > largest_exact_sum(*unit)))
      sum.error += tensor_core_excess(*unit, precision_, sum_.terms()) * magnitudes;
    const auto splits = static_cast<Extended>(half_precision_parts(precision_, sum_.terms()));
    if (splits > 0 && !sum_.is_exact_in(format_of(dtype))) {
      sum.error +=
          both(splits * (format_of(dtype).unit_roundoff * magnitudes + format_of(dtype).min_subnormal));
      if (magnitudes > format_of(dtype).max) sum.flags |= kOutOfRange;
    }
    return settled(sum, true);
  }

 private:
  StepArithmetic precision_;
  Sum<Real> sum_;
};

}  // namespace ulpfuzz
