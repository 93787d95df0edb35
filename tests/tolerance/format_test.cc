#include "tolerance/format.h"

#include <gtest/gtest.h>

#include <cmath>
#include <cstring>

#include <set>
#include "core/cases/random.h"
#include "tolerance/encoding.h"

namespace ulpfuzz {
namespace {

using enum DType;

Extended from_bits(DType half, std::uint16_t bits) {
  std::array<std::byte, 2> bytes{};
  std::memcpy(bytes.data(), &bits, sizeof bits);
  return load(half, bytes.data()).re;
}

std::uint16_t infinity_bits(DType half) { return half == kFloat16 ? 0x7c00 : 0x7f80; }

template <class T>
void expect_limits_of(DType dtype) {
  using Limits = std::numeric_limits<T>;
  const Format& format = format_of(dtype);
  EXPECT_EQ(format.digits, Limits::digits);
  EXPECT_EQ(format.unit_roundoff, Limits::epsilon() / 2);
  EXPECT_EQ(format.min_subnormal, Limits::denorm_min());
  EXPECT_EQ(format.min_normal, Limits::min());
  EXPECT_EQ(format.max, Limits::max());
}

TEST(Format, FullPrecisionLimitsAreTheCompilers) {
  expect_limits_of<float>(kFloat32);
  expect_limits_of<float>(kComplex64);
  expect_limits_of<double>(kFloat64);
  expect_limits_of<double>(kComplex128);
}

TEST(Format, HalfPrecisionLimitsAreThoseOfTheBitPatterns) {
  EXPECT_EQ(from_bits(kFloat16, 0x3c00), 1);
  EXPECT_EQ(from_bits(kBFloat16, 0x3f80), 1);
  for (const DType half : {kFloat16, kBFloat16}) {
    const Format& format = format_of(half);
    EXPECT_EQ(format.min_subnormal, from_bits(half, 1));
    EXPECT_EQ(format.min_normal, from_bits(half, 1U << (format.digits - 1)));
    EXPECT_EQ(format.max, from_bits(half, infinity_bits(half) - 1));
    EXPECT_EQ(format.unit_roundoff, std::ldexp(1.0L, -format.digits));
  }
}

// Beside a midpoint, a conversion that went through float would round twice.
TEST(Format, EveryHalfPrecisionMidpointRoundsToEvenAndItsNeighboursToNearest) {
  for (const DType half : {kFloat16, kBFloat16}) {
    for (std::uint16_t bits = 0; bits + 1 < infinity_bits(half); ++bits) {
      const Extended low = from_bits(half, bits);
      const Extended high = from_bits(half, bits + 1);
      const Extended middle = (low + high) / 2;
      ASSERT_EQ(ulp(format_of(half), low), high - low) << low;
      ASSERT_EQ(ulp(format_of(half), -std::nextafter(high, low)), high - low) << low;
      ASSERT_EQ(convert(half, {low}).re, low);
      ASSERT_EQ(convert(half, {middle}).re, bits % 2 == 0 ? low : high);
      ASSERT_EQ(convert(half, {std::nextafter(middle, low)}).re, low);
      ASSERT_EQ(convert(half, {-std::nextafter(middle, high)}).re, -high);
    }
  }
}

TEST(Format, RoundingOverflowsFromHalfAnUlpPastTheLargest) {
  for (const DType dtype : {kFloat16, kBFloat16, kFloat32, kFloat64}) {
    const Format& format = format_of(dtype);
    const Extended threshold = format.max + ulp(format, format.max) / 2;
    EXPECT_EQ(round_to(format, std::nextafter(threshold, 0.0L)), format.max);
    EXPECT_EQ(round_to(format, threshold), kInfinity);
    EXPECT_EQ(round_to(format, -std::numeric_limits<Extended>::max()), -kInfinity);
  }
}

TEST(Format, RoundingMatchesTheHardwareOverTheWholeRange) {
  Random random(1);
  for (int i = 0; i < 20'000; ++i) {
    const Extended significand = random.sign() * std::ldexp(static_cast<Extended>(random.next()), -64);
    const Extended single = std::ldexp(significand, static_cast<int>(random.between(-155, 127)));
    const Extended twice = std::ldexp(significand, static_cast<int>(random.between(-1080, 1023)));
    ASSERT_TRUE(identical({round_to(format_of(kFloat32), single)}, {static_cast<float>(single)})) << single;
    ASSERT_TRUE(identical({round_to(format_of(kFloat64), twice)}, {static_cast<double>(twice)})) << twice;
  }
}

TEST(Format, SpacingKeepsGrowingPastTheLargest) { EXPECT_EQ(ulp(format_of(kFloat16), 0x1.8p20L), 1024); }

TEST(Format, AnOrdinaryValueHasASquareInRange) {
  const Format& format = format_of(kFloat32);
  for (const Extended value : {0.0L, 1.0L, -1e19L, 2e-19L}) EXPECT_TRUE(is_ordinary(format, value)) << value;
  for (const Extended value : {2e19L, -1e-19L, kInfinity, kNan})
    EXPECT_FALSE(is_ordinary(format, value)) << value;
}

TEST(Format, EveryRowHoldsItsGuardExactlyAndHasItsOwnShrinkRank) {
  std::set<int> ranks;
  for (const DType dtype : all_dtypes()) {
    EXPECT_TRUE(identical(convert(dtype, guard_of(dtype)), guard_of(dtype))) << name_of(dtype);
    EXPECT_TRUE(ranks.insert(format_of(dtype).shrink_rank).second) << name_of(dtype);
  }
}

TEST(DTypes, FloatsKeepSpecialValuesAndTheSignOfZero) {
  for (const DType dtype : all_dtypes()) {
    if (!is_inexact(dtype) || is_quantized(dtype)) continue;
    for (const Extended part : {-0.0L, 0.0L, kInfinity, -kInfinity, kNan}) {
      const Number value{part, kind_of(dtype) == Kind::kComplex ? -part : 0};
      EXPECT_TRUE(identical(convert(dtype, value), value)) << name_of(dtype) << " " << part;
    }
  }
  EXPECT_FALSE(identical({0.0L}, {-0.0L}));
}

TEST(DTypes, IntegersTruncateAndSaturate) {
  EXPECT_EQ(convert(kInt32, {-2.9L}).re, -2);
  EXPECT_EQ(convert(kInt8, {300}).re, 127);
  EXPECT_EQ(convert(kUInt8, {-1}).re, 0);
  EXPECT_EQ(convert(kInt16, {kNan}).re, 0);
  EXPECT_EQ(convert(kInt64, {kInfinity}).re, 0x1p63L - 1);
  for (const DType dtype : {kInt64, kInt32, kInt16, kInt8, kUInt8}) {
    EXPECT_EQ(convert(dtype, {-kInfinity}).re, format_of(dtype).lowest);
    EXPECT_EQ(convert(dtype, {kInfinity}).re, format_of(dtype).max);
  }
}

TEST(DTypes, NamesReadBack) {
  for (const DType dtype : all_dtypes()) EXPECT_EQ(dtype_named(name_of(dtype)), dtype);
  EXPECT_EQ(dtype_named("float"), std::nullopt);
}

}  // namespace
}  // namespace ulpfuzz
