// Sums, products and maxima of many terms, with bounds that hold in any order of evaluation.
#pragma once

#include <cmath>
#include <cstdint>

#include "tolerance/bounded.h"

namespace ulpfuzz {

// sum(e_i) + c u sum|t_i|. Exact while the terms are integers whose magnitudes sum within the accumulator.
template <class Real>
class Sum {
 public:
  explicit Sum(const StepArithmetic& precision) : precision_(precision) {}

  void take(const Bounded<Real>& term, std::int64_t times = 1) {
    const auto count = static_cast<Extended>(times);
    accumulate(total_.re, lost_re_, term.re * Real(count));
    if (term.im != 0) accumulate(total_.im, lost_im_, term.im * Real(count));
    total_.error += term.error * count;
    total_.flags |= inherited(term, precision_);
    only_saturates_ = only_saturates_ && only_saturates(term) && term.im == 0;
    const Extended size = term.size();
    if (std::isfinite(size)) magnitudes_ += size * count;
    had_nan_ = had_nan_ || std::isnan(size);
    integers_ = integers_ && is_exact_integer(term);
    terms_ += times;
    summands_ += static_cast<double>(term.summands) * static_cast<double>(times);
  }

  [[nodiscard]] Bounded<Real> result() const {
    Bounded<Real> sum = total_;
    sum.flags |= kRounded;
    if (is_finite(sum.number())) {
      sum.re += lost_re_;
      sum.im += lost_im_;
    }
    sum.summands = static_cast<float>(std::clamp(summands_, 1.0, kMostSummands));
    const auto added = precision_.profile.merges_sums ? static_cast<std::int64_t>(sum.summands) : terms_;
    if (!is_exact_in(precision_.accumulator)) sum.error += precision_.summation(added) * magnitudes_;
    // Each partial sum may cancel to a subnormal.
    if (precision_.flushes() && !integers_ && terms_ > 2)
      sum.error += both(precision_.accumulator.min_normal * static_cast<Extended>(terms_ - 2));
    if (terms_ > 1 && magnitudes_ > precision_.accumulator.max) {
      if (precision_.profile.overflows && sum.im == 0 && is_finite(sum.number())) return overflowed(sum);
      sum.flags |= kOutOfRange;
    }
    // The sum can only saturate if the terms of the opposite sign are too small to overflow.
    if ((sum.flags & kPastRange) != 0 && only_saturates_ && magnitudes_ - sum.size() < sum.size() &&
        magnitudes_ - sum.size() < precision_.accumulator.max)
      sum.flags |= kSaturated;
    return settled(sum, had_nan_);
  }

  [[nodiscard]] Extended magnitudes() const { return magnitudes_; }
  [[nodiscard]] std::int64_t terms() const { return terms_; }
  [[nodiscard]] bool is_exact_in(const Format& format) const {
    return integers_ && magnitudes_ * format.unit_roundoff <= 1;
  }

 private:
  // This exceeds the number of elements in any tensor.
  static constexpr double kMostSummands = 0x1p40;

  // Knuth's two-sum keeps the reference's own error independent of the number of terms.
  static void accumulate(Real& total, Real& lost, const Real& term) {
    const Real next = total + term;
    const Real taken = next - total;
    lost += (total - (next - taken)) + (term - taken);
    total = next;
  }

  StepArithmetic precision_;
  Bounded<Real> total_;
  Real lost_re_ = 0;
  Real lost_im_ = 0;
  Extended magnitudes_ = 0;
  std::int64_t terms_ = 0;
  double summands_ = 0;
  bool integers_ = true;
  bool had_nan_ = false;
  bool only_saturates_ = true;
};

// Allows one rounding for each factor. The result is out of range if any order of the factors would overflow
// or underflow.
template <class Real>
class Product {
 public:
  explicit Product(const StepArithmetic& precision) : precision_(precision) {}

  void take(const Bounded<Real>& factor, std::int64_t times = 1) {
    const Extended size = factor.size();
    for (std::int64_t i = 0; i < times; ++i) {
      total_ = multiply(total_, factor, precision_);
      if (size > 1 && std::isfinite(size)) largest_ *= size;
      if (size < 1 && size > 0) smallest_ *= size;
    }
  }

  [[nodiscard]] Bounded<Real> result() const {
    Bounded<Real> product = total_;
    const Format& format = precision_.accumulator;
    if (largest_ > format.max || smallest_ < format.min_normal) product.flags |= kOutOfRange;
    // The product has left the range of the reference's own number type.
    if (std::isinf(largest_) || smallest_ == 0) product.flags |= kUnspecified;
    return product;
  }

 private:
  StepArithmetic precision_;
  Bounded<Real> total_{1};
  Extended largest_ = 1;
  Extended smallest_ = 1;
};

// NaN wins. Any term whose error reaches past the true maximum could be the one selected.
template <class Real>
class Maximum {
 public:
  explicit Maximum(const StepArithmetic& /*unused*/) {}

  void take(const Bounded<Real>& term, std::int64_t /*times*/ = 1) {
    // A term that can only fall to minus infinity matters only if it is the maximum.
    const bool is_harmless = term.re < 0 && only_saturates(term);
    flags_ |= term.flags & (kRounded | kIndeterminate | (is_harmless ? 0 : kPastRange));
    if (!best_.is_nan() && (term.is_nan() || term.re > best_.re)) best_ = term;
    if (!term.is_exact()) reach_ = larger(reach_, term.error + both(static_cast<Extended>(term.re)));
  }

  [[nodiscard]] Bounded<Real> result() const {
    Bounded<Real> maximum = best_;
    maximum.flags = flags_ | (best_.flags & (kPastRange | ((flags_ & kPastRange) == 0 ? kSaturated : 0)));
    const auto value = static_cast<Extended>(maximum.re);
    if (std::isfinite(value)) maximum.error = larger(maximum.error, reach_ + both(-value));
    return maximum;
  }

 private:
  Bounded<Real> best_{Real(-kInfinity)};
  Error reach_ = both(-kInfinity);
  Flags flags_ = 0;
};

}  // namespace ulpfuzz
