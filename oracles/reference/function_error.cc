#include "oracles/reference/function_error.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "oracles/reference/division.h"
#include "oracles/reference/functions.h"
#include "oracles/reference/special_functions.h"

namespace ulpfuzz {
namespace {

using enum Primitive;

struct Interval {
  Extended low = -kInfinity;
  Extended high = kInfinity;
};

Interval domain_of(Primitive function) {
  switch (function) {
    case kLog:
    case kLog2:
    case kLog10:
    case kSqrt:
    case kY0:
    case kY1:
    case kK0e:
    case kK1e:
      return {0};
    case kLog1p:
      return {-1};
    case kAcosh:
      return {1};
    case kAsin:
    case kAcos:
    case kAtanh:
    case kErfinv:
      return {-1, 1};
    case kNdtri:
      return {0, 1};
    default:
      return {};
  }
}

// Whether a pole or a full oscillation may lie within `radius` of x, where the interval's ends would not show
// it. A single turning point is harmless: the end that leads away from it moves the furthest.
bool hides_something(Primitive function, Extended x, Extended radius, Extended value) {
  switch (function) {
    case kSin:
    case kCos:
    case kSinPi:
    case kJ0:
    case kJ1:
    case kY0:
    case kY1:
      return radius > 0.25L;
    case kAiryAi:
      return x < radius && radius * std::sqrt(std::max<Extended>(-x, 1)) > 0.25L;
    case kExpi:
      return radius >= std::fabs(x);
    case kTan:
      return radius * std::max<Extended>(std::fabs(value), 1) > 0.25L;
    case kLgamma:
    case kDigamma:
    case kTrigamma:
      return std::ceil(x - radius) <= std::min<Extended>(x + radius, 0);
    default:
      return false;
  }
}

Extended distance(Number moved, Number value) {
  const Extended apart = magnitude({moved.re - value.re, moved.im - value.im});
  return std::isnan(apart) ? kInfinity : apart;
}

// If the hard error barely moves the value, the function is nearly linear, so the tight error is scaled.
template <class Reach>
Error both_tiers(Error error, Extended size, Reach reach) {
  const Extended hard = reach(error.hard);
  if (error.tight == error.hard) return both(hard);
  return {hard < size / 1024 ? hard * error.tight / error.hard : reach(error.tight), hard};
}

bool is_step(Primitive function) {
  return function == kSign || function == kFloor || function == kCeil || function == kTrunc ||
         function == kRound;
}

Extended binary_value(Primitive function, Extended a, Extended b) {
  if (function == kFloorDivide) return floor_quotient(a, b);
  if (is_special_of_two(function)) return special_function(function, a, b);
  if (function == kMaximum) return std::max(a, b);
  return function == kCopysign ? std::copysign(a, b) : binary_function(function, a, b);
}

// A remainder is a - q b until q jumps, and then it jumps by b.
Extended remainder_reach(Extended a, Extended ea, Extended b, Extended eb, Extended value) {
  const Extended reach = ea + (std::fabs(a / b) + 1) * eb;
  const bool may_jump = std::fabs(value) <= reach || std::fabs(value) + reach >= std::fabs(b) - eb;
  return may_jump ? reach + std::fabs(b) + eb : reach;
}

Extended binary_reach(Primitive function, Extended a, Extended ea, Extended b, Extended eb, Extended value) {
  const bool divides = function == kFmod || function == kRemainder || function == kFloorDivide;
  if (divides && eb >= std::fabs(b)) return kInfinity;
  if (function == kFmod || function == kRemainder) return remainder_reach(a, ea, b, eb, value);
  if (function == kPow && ((ea > 0 && ea >= std::fabs(a)) || (a < 0 && eb > 0))) return kInfinity;
  if (function == kZeta && eb > 0 && std::ceil(b - eb) <= std::min<Extended>(b + eb, 0)) return kInfinity;
  // The jump of atan2 across the negative axis is larger than its change at any corner of the intervals.
  if (function == kAtan2 && ea > 0 && ea >= std::fabs(a) && b - eb <= 0)
    return 2 * std::numbers::pi_v<Extended> + 1;
  Extended reach = 0;
  for (const Extended moved_a : {a - ea, ea == 0 ? a : a + ea}) {
    for (const Extended moved_b : {b - eb, eb == 0 ? b : b + eb}) {
      reach = std::max(reach, distance({binary_value(function, moved_a, moved_b)}, {value}));
    }
  }
  return reach;
}

}  // namespace

Extended step_function(Primitive function, Extended x) {
  if (function == kSign) return x == 0 || std::isnan(x) ? x : std::copysign(1.0L, x);
  if (function == kFloor) return std::floor(x);
  if (function == kCeil) return std::ceil(x);
  return function == kTrunc ? std::trunc(x) : std::rint(x);
}

bool may_leave_domain(Primitive function, const Bounded<Extended>& x) {
  const Interval domain = domain_of(function);
  return x.re - x.error.hard < domain.low || x.re + x.error.hard > domain.high;
}

Error real_function_error(Primitive function, const Bounded<Extended>& x, Extended value) {
  if (x.is_exact()) return {};
  if (std::isinf(x.error.hard)) return both(kInfinity);
  const Interval domain = domain_of(function);
  const auto at = [&](Extended end) {
    return is_step(function) ? step_function(function, end)
                             : real_function(function, std::clamp(end, domain.low, domain.high));
  };
  return both_tiers(x.error, is_step(function) ? 0 : std::fabs(value), [&](Extended radius) {
    if (hides_something(function, x.re, radius, value)) return kInfinity;
    return std::max(distance({at(x.re - radius)}, {value}), distance({at(x.re + radius)}, {value}));
  });
}

Error complex_function_error(Primitive function, const Bounded<Extended>& z, Number value) {
  if (z.is_exact()) return {};
  return both_tiers(z.error, magnitude(value), [&](Extended radius) {
    Extended reach = 0;
    Number mean;
    for (const Number step : {Number{radius, 0}, Number{-radius, 0}, Number{0, radius}, Number{0, -radius}}) {
      const auto [re, im] = complex_function<Extended>(function, z.re + step.re, z.im + step.im);
      reach = std::max(reach, distance({re, im}, value));
      mean = {mean.re + re / 4, mean.im + im / 4};
    }
    // An analytic function equals its mean on a circle, so a mismatch shows a pole or a cut inside.
    if (reach > magnitude(value) / 1024 && distance(mean, value) > reach / 8) return kInfinity;
    // Four points stand for the whole circle only while the function is nearly linear in it.
    const bool is_large = radius > 0.25L && reach > magnitude(value) / 4;
    return is_large ? kInfinity : reach * (1 + std::min<Extended>(radius, 0.5L));
  });
}

Error binary_function_error(Primitive function, const Bounded<Extended>& a, const Bounded<Extended>& b,
                            Extended value) {
  if (a.is_exact() && b.is_exact()) return {};
  return {binary_reach(function, a.re, a.error.tight, b.re, b.error.tight, value),
          binary_reach(function, a.re, a.error.hard, b.re, b.error.hard, value)};
}

// The function falls with a, and rises with b and with x, so two corners of the intervals bound it.
Error incomplete_beta_error(const Bounded<Extended>& a, const Bounded<Extended>& b,
                            const Bounded<Extended>& x, Extended value) {
  if (a.is_exact() && b.is_exact() && x.is_exact()) return {};
  const auto reach = [&](Extended Error::*tier) {
    const auto corner = [&](Extended sign) {
      const Extended moved = std::clamp<Extended>(x.re + sign * x.error.*tier, 0, 1);
      return distance({incomplete_beta(a.re - sign * a.error.*tier, b.re + sign * b.error.*tier, moved)},
                      {value});
    };
    return std::max(corner(-1), corner(1));
  };
  return {reach(&Error::tight), reach(&Error::hard)};
}

}  // namespace ulpfuzz
