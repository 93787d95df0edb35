// The value-with-error scalar that every reference computes with, and its arithmetic.
//
// `Real` is Extended or a multiprecision type. Errors are always Extended: they need range, not digits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tolerance/profile.h"

namespace ulpfuzz {

using Flags = std::uint8_t;
// The value came from arithmetic, so the output may be rounded. Copies and selections do not set this flag.
inline constexpr Flags kRounded = 1U;
// An intermediate of the formula itself leaves the accumulator's range.
inline constexpr Flags kOutOfRange = 2U;
// Any answer is legal.
inline constexpr Flags kUnspecified = 4U;
// The formula met inf - inf or the like, where another sound formula may find a limit.
inline constexpr Flags kIndeterminate = 8U;
// The value is at a pole for which no standard gives a result, so any infinity or NaN is right.
inline constexpr Flags kPole = 16U;
// The value is one complex function of an exact argument, so each of its parts can be accurate by itself.
inline constexpr Flags kPartwise = 32U;
// The value depends on an earlier call's result, which need not lie in this call's domain.
inline constexpr Flags kChained = 64U;
// Leaving the range can only turn the value into the infinity of its own sign, as with a masked score.
inline constexpr Flags kSaturated = 128U;
inline constexpr Flags kPastRange = kOutOfRange | kUnspecified;

// The true value, and the error that a good implementation may have. Complex errors are by norm.
template <class Real>
struct Bounded {
  Real re = 0;
  Real im = 0;
  Error error{};
  Flags flags = 0;
  // The number of terms when nested sums are expanded into one sum. Multiplying keeps the count.
  float summands = 1;

  [[nodiscard]] Number number() const { return {static_cast<Extended>(re), static_cast<Extended>(im)}; }
  [[nodiscard]] Extended size() const {
    return im == 0 ? std::fabs(static_cast<Extended>(re)) : magnitude(number());
  }
  [[nodiscard]] bool is_exact() const { return error.hard == 0; }
  [[nodiscard]] bool is_nan() const {
    return std::isnan(static_cast<Extended>(re)) || std::isnan(static_cast<Extended>(im));
  }
  [[nodiscard]] bool may_be_zero() const { return !is_exact() && size() <= error.hard; }
};

template <class Real>
Bounded<Real> exactly(Number value) {
  return {Real(value.re), Real(value.im)};
}

// Small integers add and multiply with no rounding, in any order.
template <class Real>
bool is_exact_integer(const Bounded<Real>& x) {
  if (!x.is_exact()) return false;
  const Number value = x.number();
  return value.re == std::rint(value.re) && (value.im == 0 || value.im == std::rint(value.im));
}

inline bool holds_integer(const StepArithmetic& precision, Extended size) {
  return size * precision.accumulator.unit_roundoff <= 1;
}

// The flags that a result inherits from `operand`.
template <class Real>
Flags inherited(const Bounded<Real>& operand, const StepArithmetic& precision) {
  Flags flags = operand.flags & (kRounded | kOutOfRange | kUnspecified | kIndeterminate | kChained);
  if ((operand.flags & kPole) != 0) flags |= kIndeterminate;
  if ((operand.flags & kRounded) != 0 && !precision.profile.overflows) {
    const Extended size = operand.size();
    if (std::isfinite(size) && size + operand.error.hard > precision.accumulator.max) flags |= kOutOfRange;
  }
  return flags;
}

template <class Real>
Bounded<Real> overflowed(const Bounded<Real>& x) {
  return {Real(std::copysign(kInfinity, x.number().re)), 0, {}, x.flags};
}

// Whether `x` is in range, or at worst becomes the infinity of its own sign.
template <class Real>
bool only_saturates(const Bounded<Real>& x) {
  return (x.flags & kPastRange) == 0 || (x.flags & kSaturated) != 0;
}

// The kSaturated flag for a sum or product of `a` and `b`. It is set if exactly one of them may have
// overflowed, and only to the infinity of its own sign.
template <class Real>
Flags saturation(const Bounded<Real>& a, const Bounded<Real>& b, const StepArithmetic& precision) {
  const bool is_one =
      ((inherited(a, precision) & kPastRange) == 0) != ((inherited(b, precision) & kPastRange) == 0);
  return is_one && only_saturates(a) && only_saturates(b) && a.im == 0 && b.im == 0 ? kSaturated : 0;
}

// Repairs a result's error where the arithmetic on errors met infinities. A NaN that came from no operand is
// indeterminate. Always inlined, because a call would pass five x87 numbers through memory each way.
template <class Real>
[[gnu::always_inline]] inline Bounded<Real> settled(Bounded<Real> result, bool operand_was_nan) {
  if (!is_finite(result.number())) {
    if (result.is_nan() && !operand_was_nan) result.flags |= kIndeterminate;
    result.error = {};
  } else if (std::isnan(result.error.hard) || std::isnan(result.error.tight)) {
    result.error = both(kInfinity);
  }
  return result;
}

template <class Real>
Bounded<Real> negated(Bounded<Real> x) {
  x.re = -x.re;
  if (x.im != 0) x.im = -x.im;
  return x;
}

// ea + eb + u|v|
template <class Real>
Bounded<Real> add(const Bounded<Real>& a, const Bounded<Real>& b, const StepArithmetic& precision) {
  Bounded<Real> sum{a.re + b.re, a.im + b.im, a.error + b.error};
  sum.flags = kRounded | inherited(a, precision) | inherited(b, precision);
  // An overflow that meets a larger term of the other sign gives NaN, or the wrong infinity.
  if ((sum.flags & kPastRange) != 0 && sum.size() > std::min(a.size(), b.size()) &&
      ((a.re < 0) == (b.re < 0) || (inherited(a.size() > b.size() ? a : b, precision) & kPastRange) != 0))
    sum.flags |= saturation(a, b, precision);
  const Extended size = sum.size();
  if (!holds_integer(precision, size) || !is_exact_integer(a) || !is_exact_integer(b)) {
    sum.error += precision.roundings(1, size);
  }
  return settled(sum, a.is_nan() || b.is_nan());
}

// |a|eb + |b|ea + ea eb + u|v|. A complex product rounds by less than sqrt(5) u.
template <class Real>
Bounded<Real> multiply(const Bounded<Real>& a, const Bounded<Real>& b, const StepArithmetic& precision) {
  const bool is_complex = a.im != 0 || b.im != 0;
  Bounded<Real> product;
  if (is_complex) {
    product.re = a.re * b.re - a.im * b.im;
    product.im = a.re * b.im + a.im * b.re;
  } else {
    product.re = a.re * b.re;
  }
  product.flags = kRounded | inherited(a, precision) | inherited(b, precision);
  product.summands = std::max(a.summands, b.summands);
  const Extended size_a = a.size();
  const Extended size_b = b.size();
  const Extended size = size_a * size_b;
  if (!a.is_exact() || !b.is_exact()) product.error = b.error * size_a + a.error * size_b + a.error * b.error;
  if (!holds_integer(precision, size) || !is_exact_integer(a) || !is_exact_integer(b)) {
    product.error += precision.roundings(is_complex ? 3 : 1, size);
    if (size != 0) product.error += precision.underflow() * (is_complex ? 2 : 1);
  }
  if ((product.flags & kPastRange) != 0 && size > product.error.hard)
    product.flags |= saturation(a, b, precision);
  if (std::isinf(size) && (a.may_be_zero() || b.may_be_zero())) product.flags |= kIndeterminate;
  return settled(product, a.is_nan() || b.is_nan());
}

// Smith's complex division adds each operand's parts and takes a reciprocal, with no scaling.
inline bool overflows_smith(Extended dividend, Extended divisor, const Format& format) {
  return 2 * std::max(dividend, divisor) > format.max || divisor < format.min_normal;
}

// (ea + |v|eb) / (|b| - eb) + 2u|v|, which admits multiplying by a rounded reciprocal. Smith's
// complex division takes six roundings, and its dividend can underflow before it is divided.
template <class Real>
Bounded<Real> divide(const Bounded<Real>& a, const Bounded<Real>& b, const StepArithmetic& precision) {
  const bool is_complex = a.im != 0 || b.im != 0;
  Bounded<Real> quotient;
  if (is_complex) {
    const Real norm = b.re * b.re + b.im * b.im;
    quotient.re = (a.re * b.re + a.im * b.im) / norm;
    quotient.im = (a.im * b.re - a.re * b.im) / norm;
  } else {
    quotient.re = a.re / b.re;
  }
  quotient.flags = kRounded | inherited(a, precision) | inherited(b, precision);
  const Extended size = quotient.size();
  const Extended divisor = b.size();
  const auto carried = [&](Extended ea, Extended eb) {
    return eb >= divisor ? kInfinity : (ea + size * eb) / (divisor - eb);
  };
  quotient.error = {carried(a.error.tight, b.error.tight), carried(a.error.hard, b.error.hard)};
  quotient.error += precision.roundings(is_complex ? 6 : 2, size);
  if (a.size() != 0) quotient.error += precision.underflow() * (is_complex ? 2 : 1);
  if (is_complex && divisor != 0) {
    if (a.size() != 0) quotient.error += precision.underflow() * (1 / divisor);
    if (overflows_smith(a.size(), divisor, precision.accumulator)) quotient.flags |= kOutOfRange;
  }
  if ((quotient.flags & kPastRange) != 0 && (inherited(b, precision) & kPastRange) == 0)
    quotient.flags |= saturation(a, b, precision);
  if (std::isinf(size) && (a.may_be_zero() || b.may_be_zero())) quotient.flags |= kIndeterminate;
  return settled(quotient, a.is_nan() || b.is_nan());
}

}  // namespace ulpfuzz
