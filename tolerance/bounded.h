// The value-with-error scalar that every reference computes with, and its arithmetic.
//
// `Real` is Wide or a multiprecision type. Errors are always Wide: they need range, not digits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "tolerance/profile.h"

namespace ulpfuzz {

using Flags = std::uint8_t;
// Arithmetic made the value, so the output's own rounding is allowed. Copies and selections lack it.
inline constexpr Flags kRounded = 1U;
// An intermediate of the formula itself leaves the accumulator's range.
inline constexpr Flags kOutOfRange = 2U;
// Any answer is legal.
inline constexpr Flags kUnspecified = 4U;
// The formula met inf - inf or the like, where another sound formula may find a limit.
inline constexpr Flags kIndeterminate = 8U;
// A pole that no standard gives a value: any answer that is not finite is right.
inline constexpr Flags kPole = 16U;
// One complex function of an exact argument, so each part can be accurate by itself.
inline constexpr Flags kPartwise = 32U;
// An earlier call's result went into it, and that call owes nothing to this one's domain.
inline constexpr Flags kChained = 64U;
// All that leaving the range can have made of it is the infinity of its own sign, as with a masked score.
inline constexpr Flags kSaturated = 128U;
inline constexpr Flags kPastRange = kOutOfRange | kUnspecified;

// The true value, and the error that a good implementation may have. Complex errors are by norm.
template <class Real>
struct Bounded {
  Real re = 0;
  Real im = 0;
  Error error{};
  Flags flags = 0;
  // How many terms it has, if it is a sum of sums, or a multiple of one, and is written out.
  float summands = 1;

  [[nodiscard]] Number number() const { return {static_cast<Wide>(re), static_cast<Wide>(im)}; }
  [[nodiscard]] Wide size() const { return im == 0 ? std::fabs(static_cast<Wide>(re)) : magnitude(number()); }
  [[nodiscard]] bool is_exact() const { return error.hard == 0; }
  [[nodiscard]] bool is_nan() const {
    return std::isnan(static_cast<Wide>(re)) || std::isnan(static_cast<Wide>(im));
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

inline bool holds_integer(const Precision& precision, Wide size) {
  return size * precision.accumulator.unit_roundoff <= 1;
}

// The flags of a result that `operand` went into.
template <class Real>
Flags inherited(const Bounded<Real>& operand, const Precision& precision) {
  Flags flags = operand.flags & (kRounded | kOutOfRange | kUnspecified | kIndeterminate | kChained);
  if ((operand.flags & kPole) != 0) flags |= kIndeterminate;
  if ((operand.flags & kRounded) != 0 && !precision.profile.overflows) {
    const Wide size = operand.size();
    if (std::isfinite(size) && size + operand.error.hard > precision.accumulator.max) flags |= kOutOfRange;
  }
  return flags;
}

template <class Real>
Bounded<Real> overflowed(const Bounded<Real>& x) {
  return {Real(std::copysign(kInfinity, x.number().re)), 0, {}, x.flags};
}

// Whether it is in range, or at worst infinite with the right sign.
template <class Real>
bool only_saturates(const Bounded<Real>& x) {
  return (x.flags & kPastRange) == 0 || (x.flags & kSaturated) != 0;
}

// kSaturated for a sum or a product of these, if just one may have overflowed and its sign then decides.
template <class Real>
Flags saturation(const Bounded<Real>& a, const Bounded<Real>& b, const Precision& precision) {
  const bool is_one =
      ((inherited(a, precision) & kPastRange) == 0) != ((inherited(b, precision) & kPastRange) == 0);
  return is_one && only_saturates(a) && only_saturates(b) && a.im == 0 && b.im == 0 ? kSaturated : 0;
}

// Gives a result's error a meaning where the arithmetic on errors met infinities. A NaN that no
// operand brought is indeterminate. A call would pass five x87 numbers through memory, both ways.
template <class Real>
[[gnu::always_inline]] inline Bounded<Real> settled(Bounded<Real> result, bool operand_was_nan) {
  if (!is_finite(result.number())) {
    if (result.is_nan() && !operand_was_nan) result.flags |= kIndeterminate;
    if (result.im != 0) result.flags |= kUnspecified;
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
Bounded<Real> add(const Bounded<Real>& a, const Bounded<Real>& b, const Precision& precision) {
  Bounded<Real> sum{a.re + b.re, a.im + b.im, a.error + b.error};
  sum.flags = kRounded | inherited(a, precision) | inherited(b, precision);
  // An overflow that meets a larger term of the other sign gives NaN, or the wrong infinity.
  if ((sum.flags & kPastRange) != 0 && sum.size() > std::min(a.size(), b.size()) &&
      ((a.re < 0) == (b.re < 0) || (inherited(a.size() > b.size() ? a : b, precision) & kPastRange) != 0))
    sum.flags |= saturation(a, b, precision);
  const Wide size = sum.size();
  if (!holds_integer(precision, size) || !is_exact_integer(a) || !is_exact_integer(b)) {
    sum.error += precision.roundings(1, size);
  }
  return settled(sum, a.is_nan() || b.is_nan());
}

// |a|eb + |b|ea + ea eb + u|v|. A complex product rounds by less than sqrt(5) u.
template <class Real>
Bounded<Real> multiply(const Bounded<Real>& a, const Bounded<Real>& b, const Precision& precision) {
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
  const Wide size_a = a.size();
  const Wide size_b = b.size();
  const Wide size = size_a * size_b;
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
inline bool overflows_smith(Wide dividend, Wide divisor, const Format& format) {
  return 2 * std::max(dividend, divisor) > format.max || divisor < format.min_normal;
}

// (ea + |v|eb) / (|b| - eb) + 2u|v|, which admits multiplying by a rounded reciprocal. Smith's
// complex division takes six roundings, and its dividend can underflow before it is divided.
template <class Real>
Bounded<Real> divide(const Bounded<Real>& a, const Bounded<Real>& b, const Precision& precision) {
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
  const Wide size = quotient.size();
  const Wide divisor = b.size();
  const auto carried = [&](Wide ea, Wide eb) {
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
