#include "engine/generate/fill.h"

#include <gtest/gtest.h>

#include <set>

#include "core/program/elements.h"
#include "engine/generate/constraints.h"

namespace ulpfuzz {
namespace {

Tensor fill_with(const Choices& choices, DType dtype, const Shape& shape,
                 std::vector<Constraint> constraints = {}) {
  Chooser chooser(choices, nullptr);
  return fill({"x", dtype, shape, std::move(constraints), dtype, contiguous_strides(shape)}, {}, chooser);
}

Tensor fill_from_family(Family family, DType dtype, const Shape& shape, std::int64_t seed) {
  Choices choices;
  choices.values["x.fill"].value = static_cast<std::int64_t>(family);
  choices.values["x.seed"].value = seed;
  return fill_with(choices, dtype, shape);
}

TEST(Fill, BulkConversionsAgreeWithThoseOfOneElement) {
  for (const DType dtype : {DType::kFloat16, DType::kBFloat16}) {
    Tensor codes = filled(dtype, {1 << 16}, {});
    for (std::size_t i = 0; i < codes.bytes.size(); ++i)
      codes.bytes[i] = static_cast<std::byte>(i % 2 == 0 ? i / 2 : i / 512);
    std::vector<double> values(codes.count());
    load_values(dtype, codes.bytes.data(), values);
    for (std::int64_t i = 0; i < codes.count(); ++i) {
      ASSERT_TRUE(identical({values[i]}, codes.at(i))) << i;
      const auto tie = static_cast<double>(values[i] + ulp(format_of(dtype), values[i]) / 2);
      values.insert(values.end(), {tie, std::nextafter(tie, 0), std::nextafter(tie, 2 * tie)});
    }
    Tensor stored = filled(dtype, {std::ssize(values)}, {});
    store_values(dtype, values, stored.bytes.data());
    for (std::int64_t i = 0; i < stored.count(); ++i)
      ASSERT_TRUE(identical(stored.at(i), convert(dtype, {values[i]}))) << values[i];
  }
}

TEST(Fill, CroppingARecipeOrALiteralKeepsTheValuesThatRemain) {
  for (const DType dtype : standard_dtypes()) {
    for (int family = 0; family < kFamilyCount; ++family) {
      Choices literal;
      literal.data["x"] = std::make_shared<const Tensor>(
          fill_from_family(static_cast<Family>(family), dtype, {2, 5, 70}, family));
      const Tensor cropped = fill_from_family(static_cast<Family>(family), dtype, {3, 9}, family);
      ASSERT_EQ(cropped, fill_with(literal, dtype, {3, 9})) << name_of(dtype) << ' ' << family;
    }
  }
}

TEST(Fill, ALargeTensorHasNoTwoEqualRows) {
  for (const Family family : {Family::kNormal, Family::kSmallIntegers, Family::kDominantTerm}) {
    const Tensor tensor = fill_from_family(family, DType::kBFloat16, {1024, 4096}, 1);
    std::set<std::string_view> rows;
    for (std::int64_t row = 0; row < 1024; ++row)
      rows.emplace(reinterpret_cast<const char*>(tensor.address(row * 4096)), 2 * 4096);
    EXPECT_EQ(rows.size(), 1024U);
    EXPECT_TRUE(repeats_every(tensor, kLongPeriod));
  }
}

TEST(Fill, ALiteralIsConvertedAndConstrained) {
  Choices choices;
  const Tensor wide = fill_from_family(Family::kWholeRange, DType::kFloat64, {600}, 1);
  choices.data["x"] = std::make_shared<const Tensor>(wide);
  const std::vector<Constraint> constraints = {{Constraint::Rule::kModerate},
                                               {Constraint::Rule::kBetween, -3, 90}};
  for (const DType dtype : standard_dtypes()) {
    const Tensor tensor = fill_with(choices, dtype, {600}, constraints);
    for (std::int64_t i = 0; i < 600; ++i)
      ASSERT_TRUE(identical(tensor.at(i), convert(dtype, constrained(wide.at(i), dtype, constraints))));
  }
}

TEST(Fill, NormalValuesHaveTheMomentsOfAGaussian) {
  const Tensor tensor = fill_from_family(Family::kNormal, DType::kFloat64, {300, 400}, 1);
  const auto moment = [&](int order) {
    Extended sum = 0;
    for (std::int64_t i = 0; i < tensor.count(); ++i) sum += std::pow(tensor.at(i).re, order);
    return static_cast<double>(sum / static_cast<Extended>(tensor.count()));
  };
  EXPECT_NEAR(moment(4) / moment(2) / moment(2), 3, 0.1);
  EXPECT_NEAR(moment(3) / std::pow(moment(2), 1.5), 0, 0.05);
}

TEST(Fill, ADominantTermIsRareAndFarLargerThanTheRest) {
  for (std::int64_t seed = 0; seed < 8; ++seed) {
    const Tensor exact = fill_from_family(Family::kDominantTerm, DType::kFloat64, {20'000}, seed);
    const Tensor narrow = fill_from_family(Family::kDominantTerm, DType::kBFloat16, {20'000}, seed);
    std::int64_t large = 0;
    for (std::int64_t i = 0; i < exact.count(); ++i) {
      ASSERT_EQ(narrow.at(i).re, exact.at(i).re);
      const Extended size = magnitude(exact.at(i));
      ASSERT_TRUE(size >= 16 || size <= 16.0 / 1024) << size;
      large += size >= 16 ? 1 : 0;
    }
    EXPECT_GT(large, 0);
    EXPECT_LT(large, exact.count() / 10);
  }
}

TEST(Fill, PositionCodesDifferAcrossEveryTileAndUnderTransposition) {
  constexpr std::int64_t kSide = 70;
  for (std::int64_t seed = 0; seed < 8; ++seed) {
    const Tensor exact = fill_from_family(Family::kPositionCoded, DType::kFloat64, {kSide, kSide}, seed);
    for (const DType dtype : {DType::kBFloat16, DType::kFloat16, DType::kInt8}) {
      const Tensor narrow = fill_from_family(Family::kPositionCoded, dtype, {kSide, kSide}, seed);
      for (std::int64_t i = 0; i < exact.count(); ++i) ASSERT_EQ(narrow.at(i).re, exact.at(i).re);
    }
    for (const std::int64_t tile : {1, 2, 3, 4, 8, 16, 32, 48, 64}) {
      for (std::int64_t i = 0; i + tile < kSide; ++i) {
        const Extended here = exact.at(i * kSide + i).re;
        const Extended right = exact.at(i * kSide + i + tile).re;
        const Extended below = exact.at((i + tile) * kSide + i).re;
        ASSERT_TRUE(here != right && here != below && right != below) << tile << ' ' << i;
      }
    }
  }
}

}  // namespace
}  // namespace ulpfuzz
