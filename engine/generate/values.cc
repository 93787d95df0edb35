#include "engine/generate/values.h"

#include <cmath>
#include <numbers>

namespace ulpfuzz {
namespace {

double normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(1 - random.unit()));
  return radius * std::cos(2 * std::numbers::pi * random.unit());
}

double power_between(Random& random, double low, double high) {
  const double size = std::exp2(random.uniform(low, high));
  return size * random.sign();
}

double log2_of(Extended value) { return std::log2(static_cast<double>(value)); }

Extended threshold(const Format& format, Random& random) {
  const auto max = static_cast<double>(format.max);
  const auto min = static_cast<double>(random.chance(0.5) ? format.min_normal : format.min_subnormal);
  const double digits = 1 / static_cast<double>(format.unit_roundoff);
  return random.one_of({std::log(max), std::log(max), std::log(min), std::log2(max), std::log(max) / 2,
                        std::sqrt(std::log(max)), std::sqrt(2 * std::log(max)), std::sqrt(max),
                        std::cbrt(max), std::sqrt(min), max, max / 2, min, 1 / max, digits, std::log(digits),
                        std::sqrt(digits), 0x1p31, 0x1p63});
}

Extended near_threshold(const Format& format, Random& traits, Random& own) {
  const double width = traits.one_of({0.002, 0.02, 0.3});
  // Half types are computed in float32, whose limits then matter too.
  const Format& limits = format.digits < 24 && traits.chance(0.25) ? format_of(DType::kFloat32) : format;
  const Extended centre = threshold(limits, traits.chance(0.5) ? traits : own);
  // Around an argument of exp, what matters is a constant factor of the result, whatever the format.
  const bool is_exponent = std::fabs(centre) > 10 && std::fabs(centre) < 1000 && traits.chance(0.5);
  const Extended value = is_exponent ? std::fabs(centre) + own.uniform(-1, own.one_of({1.0, 5.0}))
                                     : centre * (1 + own.uniform(-width, width));
  return std::min(std::fabs(value), format.max) * own.sign();
}

Extended near_exact_point(const Format& format, Random& traits, Random& own) {
  const Extended step = own.one_of({1.0L, 1.0L, 0.5L, std::numbers::pi_v<Extended> / 2});
  const std::int64_t reach = own.one_of({1, 1, 6, 40});
  const Extended point = round_to(format, step * static_cast<Extended>(own.between(-reach, reach)));
  if (traits.chance(0.35)) return point;
  if (own.chance(0.5)) return point + ulp(format, point) * static_cast<Extended>(own.between(-4, 4)) / 2;
  return point + power_between(own, -format.digits, -1);
}

Extended float_value(Family family, const Format& format, Random& traits, Random& own) {
  switch (family) {
    case Family::kUnit:
      return own.uniform(traits.one_of({0.0, -1.0}), 1);
    case Family::kModerate:
      return power_between(own, -10, 10);
    case Family::kTails:
      return traits.one_of({8.0, 16.0, 40.0, 120.0}) * own.uniform(-1, 1);
    case Family::kTiny:
      return power_between(own, -1.5 * format.digits, -3);
    case Family::kOffset:
      return power_between(traits, 3, 0.6 * format.digits) + normal(own);
    case Family::kExactPoints:
      return near_exact_point(format, traits, own);
    case Family::kThresholds:
      return near_threshold(format, traits, own);
    case Family::kBand:
      return power_between(traits, log2_of(format.min_normal), log2_of(format.max) - 2) * normal(own);
    case Family::kWholeRange:
      return power_between(own, log2_of(format.min_subnormal), log2_of(format.max));
    case Family::kSpecial: {
      const Extended size = own.one_of({kNan, kInfinity, kInfinity, 0.0L, 0.0L, 1.0L, format.max,
                                        format.min_normal, format.min_subnormal});
      return std::isnan(size) ? size : size * own.sign();
    }
    default:
      return traits.one_of({1.0, 1.0, 1.0, 3.0, 0.1}) * normal(own);
  }
}

Extended integer_value(Family family, const Format& range, Random& own) {
  const auto low = static_cast<std::int64_t>(range.lowest);
  const auto high = static_cast<std::int64_t>(range.max);
  switch (family) {
    case Family::kSpecial:
    case Family::kThresholds:
      return own.one_of(
          {range.lowest, range.lowest, range.lowest + 1, -1.0L, -1.0L, 0.0L, 1.0L, range.max - 1, range.max});
    case Family::kWholeRange:
      return static_cast<Extended>(own.between(low, high));
    case Family::kBand:
    case Family::kExactPoints: {
      const Extended power = std::exp2(std::floor(own.uniform(0, log2_of(range.max))));
      const Extended beside = power + static_cast<Extended>(own.between(-1, 1));
      return beside * own.sign();
    }
    default:
      return static_cast<Extended>(
          own.between(std::max<std::int64_t>(low, -10), std::min<std::int64_t>(high, 10)));
  }
}

}  // namespace

Extended draw_value(Family family, DType dtype, Random traits, Random& own) {
  if (dtype == DType::kBool) return own.chance(traits.one_of({0.5, 0.5, 0.1, 0.9})) ? 1 : 0;
  if (family == Family::kSmallIntegers || family == Family::kIntegers) {
    const std::int64_t reach =
        family == Family::kIntegers ? traits.one_of({100, 1000}) : traits.one_of({1, 3, 8});
    return static_cast<Extended>(own.between(is_unsigned(format_of(dtype)) ? 0 : -reach, reach));
  }
  return is_inexact(dtype) ? float_value(family, format_of(dtype), traits, own)
                           : integer_value(family, format_of(dtype), own);
}

}  // namespace ulpfuzz
