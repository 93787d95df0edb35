// The bound of each tensor core holds for its exact model, and is not far above what that model can lose.
#include <gtest/gtest.h>

#include "core/cases/random.h"
#include "tests/tolerance/unit_dots.h"

namespace ulpfuzz {
namespace {

std::vector<DType> dtypes_read_by(const TensorCore& unit) {
  using enum DType;
  if (unit.input == UnitInput::kFloat8) return {kFloat8E4M3Fn, kFloat8E5M2};
  if (unit.input == UnitInput::kTf32) return {kFloat32};
  return {unit.input == UnitInput::kFloat16 ? kFloat16 : kBFloat16};
}

// The sizes lie in a band of a few binades anywhere in the format, its subnormals too.
std::vector<double> drawn_factors(const Format& format, std::size_t count, Random& random) {
  const double lowest = std::max(std::log2(static_cast<double>(format.min_subnormal)), -40.0);
  const double highest = std::min(std::log2(static_cast<double>(format.max)), 40.0);
  const double low = random.uniform(lowest, highest);
  const double high = std::min(low + random.uniform(0, 16), highest);
  const double negative_share = random.one_of({0.0, 0.5});
  std::vector<double> values(count);
  for (double& value : values) {
    value = static_cast<double>(round_to(format, std::exp2(random.uniform(low, high))));
    if (random.chance(negative_share)) value = -value;
  }
  return values;
}

TEST(TensorCore, EachModelStaysInsideItsTightBound) {
  Random random(1);
  for (const TensorCore& unit : tensor_cores()) {
    for (const DType dtype : dtypes_read_by(unit)) {
      const UnitUnderTest own(unit.capability, dtype);
      const UnitUnderTest unknown(0, dtype);
      ASSERT_EQ(&own.unit(), &unit);
      for (int round = 0; round < 150; ++round) {
        const auto count = static_cast<std::size_t>(random.one_of({1, 3, 4, 9, 16, 33, 100}));
        const UnitDot dot{drawn_factors(own.format(), count, random),
                          drawn_factors(own.format(), count, random)};
        const float result = own.run(dot);
        EXPECT_TRUE(is_inside(own.fit(dot, result))) << unit.gpu << " " << name_of(dtype);
        EXPECT_TRUE(is_inside(unknown.fit(dot, result))) << unit.gpu << " " << name_of(dtype);
      }
    }
  }
}

// Each small term is just under the last aligned place of the first, and so is lost whole.
TEST(TensorCore, TheWorstTermsReachAThirdOfTheBound) {
  for (const TensorCore& unit : tensor_cores()) {
    if (unit.adds_afterwards) continue;
    const UnitUnderTest own(unit.capability, dtypes_read_by(unit).back());
    UnitDot dot{std::vector(256, 0.875), std::vector(256, std::ldexp(1.0, 14 - unit.aligned_bits))};
    dot.a.front() = dot.b.front() = 128;
    EXPECT_EQ(own.run(dot), 128 * 128) << unit.gpu;
    const ElementOutcome outcome = own.fit(dot, 128 * 128);
    EXPECT_EQ(outcome.outcome, Outcome::kPass) << unit.gpu;
    EXPECT_GT(outcome.error, outcome.allowed.tight / 3) << unit.gpu;
  }
}

TEST(TensorCore, ASubnormalFactorCoarsensItsBlock) {
  const UnitUnderTest v100(70, DType::kFloat16);
  const UnitDot dot{{0x1p-24, 0x1.ffcp-12}, {0x1p15, 0x1.ffcp-12}};
  const ElementOutcome outcome = v100.fit(dot, v100.run(dot));
  EXPECT_GT(outcome.error, relative_error(v100.unit(), 2) * 0x1p-8);
  EXPECT_EQ(outcome.outcome, Outcome::kPass);
}

TEST(TensorCore, Float8IntegersAreExactOnlyWithinTheBitsOfTheUnit) {
  const UnitUnderTest hopper(90, DType::kFloat8E4M3Fn);
  const UnitDot dot{{256, 1}, {256, 1}};
  ASSERT_EQ(hopper.run(dot), 65536);
  EXPECT_EQ(hopper.fit(dot, 65536).outcome, Outcome::kPass);
  EXPECT_EQ(UnitUnderTest(100, DType::kFloat8E4M3Fn).fit(dot, 65536).outcome, Outcome::kFail);
  EXPECT_EQ(hopper.fit({{64, 1}, {64, 1}}, 4096).outcome, Outcome::kFail);
}

TEST(TensorCore, AnUnknownGpuGetsTheWorstRow) {
  for (const TensorCore& unit : tensor_cores())
    EXPECT_GE(relative_error(tensor_core_of(0, unit.input), 4096), relative_error(unit, 4096)) << unit.gpu;
  EXPECT_EQ(tensor_core_of(75, UnitInput::kFloat16).gpu, "V100");
  EXPECT_EQ(tensor_core_of(80, UnitInput::kFloat8).gpu, "Ada");
}

}  // namespace
}  // namespace ulpfuzz
