#include "engine/generate/values.h"

#include <array>
#include <bit>
#include <cmath>
#include <numbers>

namespace ulpfuzz {
namespace {

// No tile's size is a multiple of one of these primes, and every format holds the integers that they span.
constexpr std::array<std::int64_t, 3> kCodePeriods = {13, 31, 251};

constexpr std::size_t kNormalSlices = 512;
using Quantiles = std::array<double, kNormalSlices>;

// The sizes that cut a normal variable's magnitude into equally likely slices, by Newton's method.
const Quantiles& normal_quantiles() {
  static const Quantiles kQuantiles = [] {
    Quantiles quantiles{};
    for (std::size_t i = 1; i < kNormalSlices; ++i) {
      double x = quantiles[i - 1];
      for (int step = 0; step < 5; ++step) {
        const double missing = static_cast<double>(i) / kNormalSlices - std::erf(x / std::numbers::sqrt2);
        x += missing * std::exp(x * x / 2) * std::sqrt(std::numbers::pi / 2);
      }
      quantiles[i] = x;
    }
    return quantiles;
  }();
  return kQuantiles;
}

// Uniform within each slice but the last, which gets a Gaussian tail. That costs a tenth of Box and Muller's
// method.
inline double normal(const Quantiles& quantiles, Random& random) {
  const std::uint64_t bits = random.next();
  const std::size_t slice = (bits >> 1U) % kNormalSlices;
  const double within = static_cast<double>(bits >> 11U) * 0x1p-53;
  const double low = quantiles[slice];
  const double size = slice + 1 < kNormalSlices ? low + within * (quantiles[slice + 1] - low)
                                                : std::sqrt(low * low - 2 * std::log(1 - within));
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(size) | bits << 63U);
}

// As Random::between for a short range, with no division.
inline double small_between(Random& random, std::int64_t low, std::int64_t high) {
  const auto bits = static_cast<std::int64_t>(random.next() >> 32U);
  return static_cast<double>(low + (bits * (high - low + 1) >> 32));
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
  // Only the chosen limit is computed.
  struct Limit {
    double (*function)(double);
    double argument;
  };
  const auto itself = [](double x) { return x; };
  const auto log = [](double x) { return std::log(x); };
  const auto sqrt = [](double x) { return std::sqrt(x); };
  // clang-format off
  const auto limit = random.one_of<Limit>({
      {log, max}, {log, max}, {log, min},
      {[](double x) { return std::log2(x); }, max},
      {[](double x) { return std::log(x) / 2; }, max},
      {[](double x) { return std::sqrt(std::log(x)); }, max},
      {[](double x) { return std::sqrt(2 * std::log(x)); }, max},
      {sqrt, max},
      {[](double x) { return std::cbrt(x); }, max},
      {sqrt, min}, {itself, max}, {itself, max / 2}, {itself, min}, {itself, 1 / max},
      {itself, digits}, {log, digits}, {sqrt, digits}, {itself, 0x1p31}, {itself, 0x1p63}});
  // clang-format on
  return limit.function(limit.argument);
}

Extended near_threshold(const Format& format, Random traits, Random& own) {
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

Extended near_exact_point(const Format& format, Random traits, Random& own) {
  const Extended step = own.one_of({1.0L, 1.0L, 0.5L, std::numbers::pi_v<Extended> / 2});
  const std::int64_t reach = own.one_of({1, 1, 6, 40});
  const Extended point = round_to(format, step * static_cast<Extended>(own.between(-reach, reach)));
  if (traits.chance(0.35)) return point;
  if (own.chance(0.5)) return point + ulp(format, point) * static_cast<Extended>(own.between(-4, 4)) / 2;
  return point + power_between(own, -format.digits, -1);
}

Extended special_value(const Format& format, Random& own) {
  const Extended size = own.one_of(
      {kNan, kInfinity, kInfinity, 0.0L, 0.0L, 1.0L, format.max, format.min_normal, format.min_subnormal});
  return std::isnan(size) ? size : size * own.sign();
}

// The small values are at most 1/1024 of a large one, or 1/64 in an integer type. All are exact.
double dominant_term(const Format& format, double rarity, Random& own) {
  const bool is_integer = format.kind == Kind::kInteger;
  if (!own.chance(rarity))
    return is_integer ? small_between(own, is_unsigned(format) ? 0 : -1, 1) : small_between(own, -4, 4) / 256;
  const double size = is_integer ? small_between(own, 64, 127) : small_between(own, 16, 31);
  return is_unsigned(format) ? size : size * own.sign();
}

Extended integer_value(Family family, const Format& range, Random& own) {
  const auto low = static_cast<std::int64_t>(range.lowest);
  const auto high = static_cast<std::int64_t>(std::min(range.max, format_of(DType::kInt64).max));
  switch (family) {
    case Family::kSpecial:
    case Family::kThresholds:
      return own.one_of(
          {range.lowest, range.lowest, range.lowest + 1, -1.0L, -1.0L, 0.0L, 1.0L, range.max - 1, range.max});
    case Family::kWholeRange:
      return static_cast<Extended>(own.between(low, high)) * std::floor(range.max / high);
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

// As `with_family`, for the families that differ between floats and integers.
template <class Use>
void with_float_family(Family family, const Format& format, Random traits, Use use) {
  const Quantiles& quantiles = normal_quantiles();
  const auto use_uniform = [&](double low, double high) {
    use([=](Random& own, std::int64_t) { return own.uniform(low, high); });
  };
  const auto use_powers = [&](double low, double high) {
    use([=](Random& own, std::int64_t) { return power_between(own, low, high); });
  };
  const auto use_normal = [&](double mean, double scale) {
    use([&quantiles, mean, scale](Random& own, std::int64_t) {
      return mean + scale * normal(quantiles, own);
    });
  };
  switch (family) {
    case Family::kUnit:
      return use_uniform(traits.one_of({0.0, -1.0}), 1);
    case Family::kModerate:
      return use_powers(-10, 10);
    case Family::kTails: {
      const double reach = traits.one_of({8.0, 16.0, 40.0, 120.0});
      return use([=](Random& own, std::int64_t) { return reach * own.uniform(-1, 1); });
    }
    case Family::kTiny:
      return use_powers(-std::max(1.5 * format.digits, 4.0), -3);
    case Family::kOffset:
      return use_normal(power_between(traits, 3, std::max(0.6 * format.digits, 3.0)), 1);
    case Family::kExactPoints:
      return use([&](Random& own, std::int64_t) { return near_exact_point(format, traits, own); });
    case Family::kThresholds:
      return use([&](Random& own, std::int64_t) { return near_threshold(format, traits, own); });
    case Family::kBand:
      return use_normal(0, power_between(traits, log2_of(format.min_normal), log2_of(format.max) - 2));
    case Family::kWholeRange:
      return use_powers(log2_of(format.min_subnormal), log2_of(format.max));
    case Family::kSpecial:
      return use([&](Random& own, std::int64_t) { return special_value(format, own); });
    default:
      return use_normal(0, traits.one_of({1.0, 1.0, 1.0, 3.0, 0.1}));
  }
}

// Draws what a tensor's elements share, and calls `use` with a function from an element's stream and position
// to its value. So a loop in `use` is compiled for each family.
template <class Use>
void with_family(Family family, const Format& format, Random traits, Use use) {
  if (format.kind == Kind::kBool) {
    const double share = traits.one_of({0.5, 0.5, 0.1, 0.9});
    use([=](Random& own, std::int64_t) { return static_cast<double>(own.chance(share)); });
  } else if (family == Family::kSmallIntegers || family == Family::kIntegers) {
    const std::int64_t reach =
        family == Family::kIntegers ? traits.one_of({100, 1000}) : traits.one_of({1, 3, 8});
    const std::int64_t low = is_unsigned(format) ? 0 : -reach;
    use([=](Random& own, std::int64_t) { return small_between(own, low, reach); });
  } else if (family == Family::kDominantTerm) {
    const double rarity = traits.one_of({0x1p-4, 0x1p-7, 0x1p-10});
    use([&](Random& own, std::int64_t) { return dominant_term(format, rarity, own); });
  } else if (family == Family::kPositionCoded) {
    const std::int64_t period = kCodePeriods[traits.next() % kCodePeriods.size()];
    const std::int64_t start = traits.between(0, period - 1);
    const std::int64_t low = is_unsigned(format) ? 0 : -period / 2;
    use([=](Random&, std::int64_t position) {
      return static_cast<double>(low + (start + position) % period);
    });
  } else if (format.kind == Kind::kInteger) {
    use([&](Random& own, std::int64_t) { return integer_value(family, format, own); });
  } else {
    with_float_family(family, format, traits, use);
  }
}

template <class Real>
void draw_each(const Distribution& from, std::span<const std::int64_t> positions, std::span<Real> values) {
  with_family(from.family, format_of(from.dtype), from.traits, [&, seed = from.seed](auto value_at) {
    for (std::size_t i = 0; i < positions.size(); ++i) {
      Random own(seed ^ static_cast<std::uint64_t>(positions[i]));
      values[i] = static_cast<Real>(value_at(own, positions[i]));
    }
  });
}

}  // namespace

std::int64_t position_weight(std::size_t axis_from_end) {
  // A weight is random, so that positions seldom collide, and is too small for them to overflow. Its
  // remainder by each period is not 0 and differs from its neighbours', so every axis has its own code.
  constexpr std::int64_t kAllPeriods = kCodePeriods[0] * kCodePeriods[1] * kCodePeriods[2];
  const auto remainder = static_cast<std::int64_t>(axis_from_end) % (kCodePeriods[0] - 1) + 1;
  return static_cast<std::int64_t>(Random(axis_from_end).next() >> 47U) * kAllPeriods + remainder;
}

void draw_values(const Distribution& from, std::span<const std::int64_t> positions,
                 std::span<double> values) {
  draw_each(from, positions, values);
}

void draw_values(const Distribution& from, std::span<const std::int64_t> positions,
                 std::span<Extended> values) {
  draw_each(from, positions, values);
}

Extended draw_value(Family family, DType dtype, Random traits, Random& own) {
  Extended value = 0;
  with_family(family, format_of(dtype), traits, [&](auto value_at) { value = value_at(own, 0); });
  return value;
}

}  // namespace ulpfuzz
