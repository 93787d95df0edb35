// The baseline is the sloppiest sound way to compute a formula: each sum is taken one term after another, and
// a half-precision result may have had each of its steps stored in half precision. A derived bound is the
// worst that the roundings could do, and grows with the number of terms. The baseline's variance is what they
// usually do, and grows with its square root (Higham and Mary, "A new approach to probabilistic rounding
// error analysis", 2019).
#pragma once

#include "tolerance/profile.h"

namespace ulpfuzz {

struct Baseline {
  // The narrow format in which a step on narrow data may be stored, or null.
  const Format* storage = nullptr;
  // A library may also accumulate in that format. A kernel's author wants to hear of it.
  bool accumulates_in_storage = false;
};

// The variance of one rounding, over the square of the leading power of two of the rounded value.
inline double rounding_variance(const Format& format) {
  return static_cast<double>(format.unit_roundoff * format.unit_roundoff / 3);
}

// The variance of a sum's own error is `of_squares` times the sum of the squared terms, plus `of_total` times
// the square of the sum.
struct SumVariance {
  double of_squares = 0;
  double of_total = 0;
};

// `storage` is the baseline's, or null if the terms do not come from narrow data.
SumVariance sum_variance(const StepArithmetic& precision, std::int64_t terms, const Format* storage,
                         const Baseline& baseline);
// Adds what a device's matrix units do to a sum of products.
SumVariance product_sum_variance(const StepArithmetic& precision, std::int64_t terms, const Format* storage,
                                 const Baseline& baseline);

// The most that the root mean square of `count` errors may be, in units of the baseline's standard deviation.
// Few errors make a noisy mean. A part of a result gets more room than the whole, because there are many
// parts, and the elements of a row share errors.
inline double baseline_limit(double count, bool is_whole) {
  return (is_whole ? 2.5 : 3) + 10 / std::sqrt(count);
}

}  // namespace ulpfuzz
