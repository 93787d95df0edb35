// `quantize` and casts to quantized formats, at ties and beside them, in scalar steps and in tiles.
#include <gtest/gtest.h>

#include "core/cases/target_info.h"
#include "oracles/oracle.h"
#include "tests/oracles/formula_case.h"
#include "tests/oracles/judgement.h"
#include "tolerance/arithmetic.h"

namespace ulpfuzz {
namespace {

struct Admitted {
  const char* formula;
  Extended input;
  std::vector<Extended> right;
  std::vector<Extended> wrong;
};

// The neighbours of 17 in float8_e4m3fn are 16 and 18, and those of 19 are 18 and 20.
std::vector<Admitted> tie_cases() {
  return {{"cast(a, float8_e4m3fn)", 17, {16}, {18}},
          {"cast(a, float8_e4m3fn)", 19, {20}, {18}},
          {"cast(a, float8_e4m3fn)", 17 + 0x1p-19L, {18}, {16}},
          {"cast(a, float8_e4m3fn)", 19 - 0x1p-19L, {18}, {20}},
          {"cast(a, float8_e4m3fn)", 464, {448}, {kNan, 416}},
          {"cast(a, float8_e4m3fn)", 465, {kNan}, {448}},
          {"cast(a, float8_e4m3fn)", 0x1p-10L, {0}, {0x1p-9L}},
          {"cast(a, float8_e5m2)", 61440, {kInfinity}, {57344}},
          {"cast(a, float4_e2m1fn)", 2.5L, {2}, {3}},
          {"cast(a / 3, float8_e4m3fn)", 51, {16, 18}, {15, 20}},
          {"cast(a / 3, float8_e4m3fn)", 51.001L, {18}, {16}},
          {"quantize(a, float8_e4m3fn)", 17, {16, 18}, {15, 20}},
          {"quantize(a, float8_e4m3fn)", 17 + 0x1p-19L, {18}, {16}},
          {"quantize(a, float8_e4m3fn)", 17 - 0x1p-19L, {16}, {18}},
          {"quantize(a, float8_e4m3fn)", -1000, {-448}, {kNan, -416}},
          {"quantize(a, float8_e5m2)", kInfinity, {57344}, {kInfinity}},
          {"quantize(a, int8)", 20.5L, {20, 21}, {19, 22}},
          {"quantize(a, int8)", 20.5L + 0x1p-19L, {21}, {20}},
          {"quantize(a, int4)", -9, {-8}, {-9, -7}}};
}

// Every element but the last is right. A formula of over 3,000 elements goes in tiles.
bool fails_with(const Admitted& row, Extended last, std::int64_t count, const Profile& profile = {}) {
  Tensor inputs = filled(DType::kFloat32, {count}, {row.input});
  Tensor result = filled(DType::kFloat32, {count}, {row.right.front()});
  inputs.set(0, {});
  result.set(0, {});
  result.set(count - 1, {last});
  const TestCase test = formula_case(row.formula, {std::make_shared<const Tensor>(inputs)});
  return judged(test, Returned{{result}}, Precision::kExtended, profile, library_policy()).fails();
}

TEST(Quantize, AdmitsBothNeighboursOnlyAtATie) {
  for (const std::int64_t count : {2, 5000}) {
    for (const Admitted& row : tie_cases()) {
      SCOPED_TRACE(testing::Message() << row.formula << " of " << row.input << " in " << count);
      for (const Extended each : row.right) EXPECT_FALSE(fails_with(row, each, count)) << each;
      for (const Extended each : row.wrong) EXPECT_TRUE(fails_with(row, each, count)) << each;
    }
  }
}

TEST(Quantize, ACastSaturatesFromTheReleaseThatTheDialectNames) {
  const auto profile_of = [](const std::string& version) {
    TargetInfo target{.version = version, .setup = shipped_catalog().dialect().setup};
    target.set_arithmetic({});
    return target.profile;
  };
  const Admitted saturated{"cast(a, float8_e4m3fn)", 500, {448}};
  for (const std::int64_t count : {2, 5000}) {
    EXPECT_TRUE(fails_with(saturated, 448, count, profile_of("2.12.1+cpu")));
    EXPECT_FALSE(fails_with(saturated, 448, count, profile_of("2.13.0")));
    EXPECT_TRUE(fails_with(saturated, kNan, count, profile_of("2.14.1")));
    EXPECT_TRUE(fails_with({"cast(a, float8_e4m3fnuz)", 500, {240}}, 240, count, profile_of("2.14.1")));
  }
}

// bfloat16 turns 65535 into 65536, and -0.9375 is the tie of -0.875 and -1.
TEST(Quantize, AnIntegerCastThatMayLeaveItsRangeIsNotJudged) {
  const auto is_judged = [](const std::string& formula, Extended x) {
    const Expression made = expression(formula, {vector_of(DType::kFloat32, {x})}, DType::kFloat32);
    return (made.elements().front().flags & kUnspecified) == 0;
  };
  EXPECT_FALSE(is_judged("cast(cast(a, bfloat16), uint16)", 65535));
  EXPECT_FALSE(is_judged("cast(quantize(a, float8_e5m2), uint8)", -0.9375L));
  EXPECT_TRUE(is_judged("cast(a, uint16)", 65535));
  EXPECT_TRUE(is_judged("cast(quantize(a, float8_e5m2), uint8)", 0.9375L));
}

std::vector<Extended> values_of(const std::string& formula, const SharedTensor& x) {
  std::vector<Extended> values;
  for (const Bounded<Extended>& each : expression(formula, {x}, DType::kFloat32).elements())
    values.push_back(each.re);
  return values;
}

TEST(Quantize, ScalesCoverTheirBlocks) {
  using Values = std::vector<Extended>;
  Tensor blocks = filled(DType::kFloat32, {2, 64}, {0.25L});
  blocks.set(5, {-7.5L});
  blocks.set(40, {8});
  blocks.set(127, {1536});
  const auto x = std::make_shared<const Tensor>(blocks);
  EXPECT_EQ(values_of("mx_scales(a, float4_e2m1fn)", x), (Values{1, 2, 0x1p-4L, 256}));
  EXPECT_EQ(values_of("mx_scales(a, float8_e4m3fn)", x), (Values{0x1p-6L, 0x1p-5L, 0x1p-10L, 4}));
  EXPECT_EQ(values_of("nvfp4_scales(a, 0.5)", x),
            (Values{2.5L, 0x1.6p-4L, 2.75L, 0x1.6p-4L, 0x1.6p-4L, 0x1.6p-4L, 0x1.6p-4L, 448}));
  EXPECT_EQ(values_of("tensor_scale(a, float4_e2m1fn)", x), Values{256});
  EXPECT_EQ(values_of("row_scales(a, float4_e2m1fn)", x), (Values{8 / 6.0L, 256}));
  const Values back = values_of(
      "dequantize(quantize_by(a, mx_scales(a, float4_e2m1fn), float4_e2m1fn), mx_scales(a, float4_e2m1fn))",
      x);
  // The OCP's rule clips the top of a binade.
  EXPECT_EQ((Values{back[5], back[40], back[41], back[64], back[127]}), (Values{-6, 8, 0, 0.25L, 1536}));
}

}  // namespace
}  // namespace ulpfuzz
