// The elementwise primitives on one bounded value, beyond the arithmetic in tolerance/bounded.h.
#pragma once

#include <exception>
#include <numeric>

#include "oracles/reference/division.h"
#include "oracles/reference/function_error.h"
#include "oracles/reference/operation.h"
#include "oracles/reference/special_functions.h"
#include "tolerance/element.h"
#include "tolerance/quantize.h"

namespace ulpfuzz {

// A NaN from exact arguments is certain. An inexact argument might have been inside the function's domain.
template <class Real>
Bounded<Real> with_certain_nan(Bounded<Real> result, bool arguments_are_exact) {
  if (!arguments_are_exact && !is_finite(result.number())) result.flags |= kIndeterminate;
  return settled(result, true);
}

template <class Real>
Bounded<Real> real_step(Primitive function, const Bounded<Real>& x, const StepArithmetic& precision) {
  Bounded<Real> y;
  y.flags = kRounded | inherited(x, precision);
  try {
    y.re = real_function(function, x.re);
    y.error = real_function_error(function, widened(x), y.number().re) + precision.function(y.size());
    // If the function has already reached its limit, an argument that overflowed gives the same result.
    if ((y.flags & kPastRange) != 0 && only_saturates(x) && x.size() > x.error.hard &&
        std::fabs(static_cast<Extended>(real_function(function, Real(x.re < 0 ? -kInfinity : kInfinity)) -
                                        y.re)) <= y.error.tight)
      y.flags &= ~kPastRange;
  } catch (const std::exception&) {
    y.flags |= kUnspecified;
  }
  if ((x.flags & kChained) != 0 && may_leave_domain(function, widened(x))) y.flags |= kIndeterminate;
  const bool is_polygamma = function == Primitive::kDigamma || function == Primitive::kTrigamma;
  if (is_polygamma && !is_finite(y.number()) && !x.is_nan()) y.flags |= kPole;
  return with_certain_nan(y, x.is_exact());
}

// What C's Annex G, and the array API standard after it, give for an argument that is not finite.
inline Number complex_limit(Primitive function, Number z) {
  const bool is_expm1 = function == Primitive::kExpm1;
  const auto [re, im] = complex_function(is_expm1 ? Primitive::kExp : function, z.re, z.im);
  return {is_expm1 ? re - 1 : re, im};
}

// Libraries build a complex function from two or more real ones, so it gets twice their allowance.
template <class Real>
Bounded<Real> complex_step(Primitive function, const Bounded<Real>& z, const StepArithmetic& precision) {
  Bounded<Real> w;
  w.flags = kRounded | inherited(z, precision) | computed_parts_flags(z);
  if ((w.flags & kUnspecified) != 0) return w;
  if (!is_finite(z.number())) {
    const Number limit = complex_limit(function, z.number());
    return settled<Real>({Real(limit.re), Real(limit.im), precision.function(magnitude(limit)) * 2, w.flags},
                         true);
  }
  std::tie(w.re, w.im) = complex_function(function, z.re, z.im);
  w.error = complex_function_error(function, widened(z), w.number()) + precision.function(w.size()) * 2;
  if (z.is_exact()) w.flags |= kPartwise;
  return with_certain_nan(w, z.is_exact());
}

// Adds no rounding. An inexact argument admits every answer that its interval allows.
template <class Real>
Bounded<Real> discrete_step(Primitive function, const Bounded<Real>& x, const StepArithmetic& precision) {
  const Extended value = step_function(function, x.number().re);
  const Error error = real_function_error(function, widened(x), value);
  // A certain whole number loses kRounded, so that it stays exact in later steps.
  const auto flags = static_cast<Flags>(inherited(x, precision) & (error.hard == 0 ? ~kRounded : ~0U));
  return settled<Real>({Real(value), 0, error, flags}, true);
}

template <class Real>
Bounded<Real> binary_step(Primitive function, const Bounded<Real>& a, const Bounded<Real>& b,
                          const StepArithmetic& precision) {
  using enum Primitive;
  Bounded<Real> y;
  y.flags = inherited(a, precision) | inherited(b, precision);
  Error own;
  if (function == kMaximum) {
    y.re = a.is_nan() || a.re > b.re ? a.re : b.re;
    // Clamping a masked score at the most negative number leaves it a masked score.
    if (only_saturates(a) && only_saturates(b) && y.re < -precision.accumulator.max / 2)
      y.flags |= kSaturated;
  } else if (function == kCopysign) {
    y.re = std::signbit(a.number().re) == std::signbit(b.number().re) ? a.re : Real(-a.re);
    if (b.is_nan()) y.flags |= kUnspecified;
  } else if (function == kFloorDivide) {
    y.re = floor_quotient(a.re, b.re);
    // Python's algorithm subtracts and divides before it takes the floor: exact only while those
    // roundings stay well under one.
    if (precision.accumulator.max != kInfinity && !holds_integer(precision, 8 * y.size()))
      own = precision.roundings(3, y.size()) + both(1);
    if (!is_finite(a.number())) y.flags |= kIndeterminate;
  } else if (function == kFmod || function == kRemainder) {
    y.re = binary_function(kFmod, a.re, b.re);
    if (function == kRemainder && wraps_around(y.re, b.re)) {
      y.re += b.re;
      y.flags |= kRounded;
    }
  } else {
    y.re = binary_function(function, a.re, b.re);
    y.flags |= kRounded;
    own = precision.function(y.size());
  }
  y.error = own + binary_function_error(function, widened(a), widened(b), y.number().re);
  return with_certain_nan(y, function == kMaximum || (a.is_exact() && b.is_exact()));
}

// `compute` gives the value of a special function of these arguments, and the error that they bring to it.
template <class Real, class Compute>
Bounded<Real> special_step(std::initializer_list<Bounded<Real>> arguments, const StepArithmetic& precision,
                           Compute compute) {
  Bounded<Real> y;
  y.flags = kRounded;
  for (const Bounded<Real>& each : arguments) y.flags |= inherited(each, precision);
  try {
    const auto [value, error] = compute();
    y.re = Real(value);
    y.error = error + precision.function(y.size());
  } catch (const std::exception&) {
    y.flags |= kUnspecified;
  }
  return with_certain_nan(y, std::ranges::all_of(arguments, &Bounded<Real>::is_exact));
}

template <class Real>
Bounded<Real> special_step(Primitive function, const Bounded<Real>& a, const Bounded<Real>& b,
                           const StepArithmetic& precision) {
  return special_step<Real>({a, b}, precision, [&] {
    const Extended value = special_function(function, a.number().re, b.number().re);
    return std::pair(value, binary_function_error(function, widened(a), widened(b), value));
  });
}

template <class Real>
Bounded<Real> incomplete_beta_step(const Bounded<Real>& a, const Bounded<Real>& b, const Bounded<Real>& x,
                                   const StepArithmetic& precision) {
  return special_step<Real>({a, b, x}, precision, [&] {
    const Extended value = incomplete_beta(a.number().re, b.number().re, x.number().re);
    return std::pair(value, incomplete_beta_error(widened(a), widened(b), widened(x), value));
  });
}

// A comparison that the errors could flip has an error of 1.
template <class Real>
Bounded<Real> comparison_step(Primitive function, const Bounded<Real>& a, const Bounded<Real>& b,
                              const StepArithmetic& precision) {
  const bool holds = function == Primitive::kLess ? a.re < b.re : a.re == b.re && a.im == b.im;
  const Extended reach = a.error.hard + b.error.hard;
  const bool may_flip = reach > 0 && magnitude({static_cast<Extended>(a.re - b.re),
                                                static_cast<Extended>(a.im - b.im)}) <= reach;
  const auto flags = static_cast<Flags>((inherited(a, precision) | inherited(b, precision)) & ~kRounded);
  return {Real(holds ? 1 : 0), 0, both(may_flip ? 1 : 0), flags};
}

template <class Real>
Bounded<Real> integer_step(Primitive function, const Bounded<Real>& a, const Bounded<Real>& b,
                           const StepArithmetic& precision) {
  Bounded<Real> y;
  y.flags = inherited(a, precision) | inherited(b, precision);
  const Format& range = format_of(DType::kInt64);
  const Extended wide_a = a.number().re;
  const Extended wide_b = b.number().re;
  if (!(wide_a >= range.lowest && wide_a <= range.max && wide_b >= range.lowest && wide_b <= range.max)) {
    y.flags |= kUnspecified;
    return y;
  }
  const auto i = static_cast<std::int64_t>(wide_a);
  const auto j = static_cast<std::int64_t>(wide_b);
  if (function == Primitive::kGcd) {
    y.re = Real(std::gcd(static_cast<std::uint64_t>(a.size()), static_cast<std::uint64_t>(b.size())));
  } else if (function == Primitive::kBitXor) {
    y.re = Real(i ^ j);
  } else {
    y.re = Real(function == Primitive::kBitAnd ? i & j : i | j);
  }
  const bool are_booleans = std::max(a.size(), b.size()) <= 1 && std::max(a.error.hard, b.error.hard) <= 1;
  if (!a.is_exact() || !b.is_exact()) y.error = both(are_booleans ? 1 : kInfinity);
  return y;
}

// Returns `chosen`, with a bound that also admits every value that `other` admits.
template <class Real>
Bounded<Real> covering(Bounded<Real> chosen, const Bounded<Real>& other) {
  const Extended apart = identical(chosen.number(), other.number())
                             ? 0
                             : magnitude({static_cast<Extended>(chosen.re - other.re),
                                          static_cast<Extended>(chosen.im - other.im)});
  chosen.error = larger(chosen.error, other.error + both(apart));
  chosen.flags |= other.flags & (kRounded | kOutOfRange | kUnspecified | kIndeterminate);
  chosen.flags &= ~kSaturated;
  if (!std::isfinite(apart)) chosen.flags |= kIndeterminate;
  return settled(chosen, true);
}

template <class Real>
Bounded<Real> select(const Bounded<Real>& condition, const Bounded<Real>& a, const Bounded<Real>& b) {
  Bounded<Real> chosen = condition.re != 0 ? a : b;
  chosen.flags |= condition.flags & (kOutOfRange | kUnspecified | kIndeterminate);
  if ((condition.flags & kPastRange) != 0) chosen.flags &= ~kSaturated;
  return condition.is_exact() ? chosen : covering(chosen, condition.re != 0 ? b : a);
}

// A library may or may not convert an operand to `format` before it computes, so the bound admits both.
template <class Real>
Bounded<Real> converted(Bounded<Real> x, const Format& format) {
  const Number value = x.number();
  if (!is_finite(value)) return x;
  const Number rounded{round_to(format, value.re), value.im == 0 ? 0 : round_to(format, value.im)};
  if (!is_finite(rounded)) {
    x.flags |= kUnspecified | (only_saturates(x) ? kSaturated : 0);
    return x;
  }
  const Extended moved = magnitude({rounded.re - value.re, rounded.im - value.im});
  if (moved == 0) return x;
  // A conversion may go through float32 and round twice, which adds at most 2^-13 of the rounding error.
  x.error = larger(x.error, both(moved * (1 + 0x1p-10L)));
  x.flags |= kRounded;
  return x;
}

template <class Real>
Bounded<Real> cast_step(Bounded<Real> x, DType dtype, const StepArithmetic& precision) {
  if (dtype == DType::kBool) {
    Bounded<Real> is_zero = comparison_step(Primitive::kEqual, x, {}, precision);
    is_zero.re = 1 - is_zero.re;
    return is_zero;
  }
  if (kind_of(dtype) != Kind::kComplex) x.im = 0;
  if (is_quantized(dtype))
    return quantized(x, precision.profile.cast_values(dtype), Ties::kToEven, precision);
  if (is_inexact(dtype)) {
    const DType held = precision.profile.held_as(dtype);
    return held == dtype ? converted(x, format_of(dtype))
                         : converted(converted(x, format_of(dtype)), format_of(held));
  }
  // A value that may be out of range may become anything.
  const Format& range = format_of(dtype);
  const Extended value = x.number().re;
  const bool fits =
      std::trunc(value - x.error.hard) >= range.lowest && std::trunc(value + x.error.hard) <= range.max;
  x = discrete_step(Primitive::kTrunc, x, precision);
  // An integer zero has no sign.
  if (x.re == 0) x.re = 0;
  if (!fits) x.flags |= kUnspecified;
  return x;
}

// A quantizer clamps to the format's range, and breaks a tie as it likes.
template <class Real>
Bounded<Real> quantize_step(const Bounded<Real>& x, DType dtype, const StepArithmetic& precision) {
  ValueSet grid = format_of(dtype);
  grid.overflow = Overflow::kSaturate;
  return quantized(x, grid, Ties::kEither, precision);
}

// An intermediate that is stored as `dtype`. No relaxation covers an overflow in that store.
template <class Real>
Bounded<Real> rounded_step(Bounded<Real> x, DType dtype, const StepArithmetic& precision) {
  if (!is_inexact(dtype) || is_quantized(dtype)) return cast_step(x, dtype, precision);
  const Format& format = format_of(precision.profile.held_as(dtype));
  const Number value = x.number();
  if (!is_finite(value) ||
      (x.is_exact() && round_to(format, value.re) == value.re && round_to(format, value.im) == value.im))
    return x;
  const Extended half = value.im == 0 ? 0.5L : 0.75L;
  x.error += Error{ulp(format, x.size() + x.error.tight), ulp(format, x.size() + x.error.hard)} * half;
  x.flags |= kRounded;
  return settled(x, true);
}

// One call's result as the next call reads it: it may have overflowed, and a zero may have either sign.
template <class Real>
Bounded<Real> handed_on_step(Bounded<Real> x, DType dtype, const StepArithmetic& precision) {
  if (!is_inexact(dtype) || is_quantized(dtype)) return cast_step(x, dtype, precision);
  // Admit every value that the earlier call could return if it were judged alone.
  if (const Error own = allowance(widened(x), dtype, precision.profile);
      is_finite(x.number()) && own != x.error) {
    x.error = own;
    x.flags |= kRounded;
  }
  x.flags |= (x.flags & kPole) != 0 ? kUnspecified : kChained;
  const Extended most = std::min(format_of(dtype).max, format_of(precision.profile.held_as(dtype)).max);
  if (is_finite(x.number()) && x.size() + x.error.hard > most) {
    x.flags |= kUnspecified | (only_saturates(x) && x.size() > x.error.hard ? kSaturated : 0);
  } else if ((x.flags & kOutOfRange) != 0) {
    // An overflow inside the earlier call may have left infinity or NaN in the place of this value.
    x.flags = (x.flags | kUnspecified) & ~kSaturated;
  }
  if (!is_finite(x.number())) return x;
  if (x.number().re == 0 || (kind_of(dtype) == Kind::kComplex && x.number().im == 0))
    x.error = larger(x.error, both(0x1p-3000L));
  return x;
}

// Adds the allowance of a backward-stable algorithm. An infinite or NaN scale adds nothing, since it comes
// from a result that is itself not finite.
template <class Real>
Bounded<Real> slack_step(Bounded<Real> x, const Bounded<Real>& scale, const StepArithmetic& precision) {
  const Extended size = scale.size();
  if (size == 0 || !std::isfinite(size) || !is_finite(x.number())) return x;
  x.error += precision.profile.backward_units * precision.roundings(1, size);
  x.flags = static_cast<Flags>((x.flags | kRounded) & ~kPartwise);
  return x;
}

}  // namespace ulpfuzz
