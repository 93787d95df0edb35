#include "tolerance/baseline.h"

#include "tolerance/matrix_unit.h"

namespace ulpfuzz {
namespace {

// A rounding of x errs by 0.43 u|x| on average over a binade, and by 0.58 u|x| at its lower end.
double relative_variance(const Format& format) {
  return static_cast<double>(format.unit_roundoff * format.unit_roundoff) / 4;
}

// Partial sum k of n is about k/n of the total plus a random bridge, so the squares of the partial sums add
// up to n/3 of the squared total and n/6 of the squared terms. Each term has been rounded once, too.
SumVariance serial_variance(const Format& accumulator, double terms) {
  return {relative_variance(accumulator) * (terms / 6 + 1), relative_variance(accumulator) * terms / 3};
}

void add(SumVariance& to, SumVariance more) {
  to.of_squares += more.of_squares;
  to.of_total += more.of_total;
}

SumVariance accumulator_variance(const StepArithmetic& precision, std::int64_t terms, const Format* storage,
                                 const Baseline& baseline) {
  // No narrow accumulator excuses the loss of more than this share of a sum.
  constexpr double kMostNarrowError = 1.0 / 64;
  constexpr std::int64_t kLongestUnsplit = 256;
  const auto n = static_cast<double>(precision.summation(terms).hard / precision.accumulator.unit_roundoff);
  SumVariance variance = serial_variance(precision.accumulator, n);
  // A long sum may be split, and its parts stored. Their squares add up to about those of the terms.
  if (storage != nullptr && terms > kLongestUnsplit) variance.of_squares += relative_variance(*storage);
  if (storage != nullptr && baseline.accumulates_in_storage) {
    const SumVariance narrow = serial_variance(*storage, n);
    const double most = kMostNarrowError * kMostNarrowError / 2;
    add(variance, {std::min(narrow.of_squares, most), std::min(narrow.of_total, most)});
  }
  return variance;
}

// A truncation loses half of a place on average, and the running sum is about half of the total. A step's sum
// always shrinks, so those losses add up. The losses of aligned products do so only as far as the products
// share a sign, and are otherwise a random walk.
SumVariance truncation_variance(const TensorCore& unit, double terms) {
  const double place = std::ldexp(1.0, -unit.aligned_bits);
  const double of_steps = std::ceil(terms / unit.block) * std::ldexp(1.0, -unit.sum_bits) / 4;
  const double drift = of_steps + terms * place / 4;
  return {of_steps * of_steps + terms * place * place / 6, drift * drift};
}

}  // namespace

// A sum's one error is often shared by a whole row, as a softmax's is, and then does not average out. So its
// standard deviation counts twice.
SumVariance sum_variance(const StepArithmetic& precision, std::int64_t terms, const Format* storage,
                         const Baseline& baseline) {
  SumVariance variance = accumulator_variance(precision, terms, storage, baseline);
  const SumVariance wide = accumulator_variance(precision, terms, nullptr, baseline);
  add(variance, {3 * wide.of_squares, 3 * wide.of_total});
  return variance;
}

SumVariance product_sum_variance(const StepArithmetic& precision, std::int64_t terms, const Format* storage,
                                 const Baseline& baseline) {
  SumVariance variance = accumulator_variance(precision, terms, storage, baseline);
  const auto n = static_cast<double>(terms);
  if (precision.uses_tf32_units()) {
    // Both factors may be truncated, and truncations all lean one way.
    const double each = precision.multiplies_in_tf32() ? 4 * relative_variance(kTf32) : 0x1p-42;
    add(variance, {2 * each, 2 * each});
  }
  // A float32 step on narrow data may have its factors stored narrow.
  StepArithmetic stored = precision;
  if (storage != nullptr && tensor_core_for(precision) == nullptr) stored.dtype = storage->dtype;
  if (const TensorCore* unit = tensor_core_for(stored))
    add(variance, truncation_variance(*unit, n * (precision.multiplies_in_3xtf32() ? 3 : 1)));
  if (const double parts = static_cast<double>(half_precision_parts(precision, terms)); parts > 0)
    add(variance, serial_variance(format_of(precision.dtype), parts));
  return variance;
}

}  // namespace ulpfuzz
