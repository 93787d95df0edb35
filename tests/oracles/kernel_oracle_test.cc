#include "oracles/kernel_oracle.h"

#include <gtest/gtest.h>

#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kTrialElements = 512;

// A result whose elements all start as `value` on both sides, with one spread.
struct TrialResult {
  TrialResult(DType own_dtype, Extended value, Extended own_spread)
      : dtype(own_dtype),
        kernel(kTrialElements, value),
        reference(kernel),
        spread(kTrialElements, own_spread) {}

  [[nodiscard]] Agreement agreement(Planted planted = Planted::kNothing) const {
    Leaf wanted{"result", *vector_of(dtype, reference)};
    wanted.shadow = Shadow{*vector_of(DType::kFloat64, reference), *vector_of(DType::kFloat64, spread)};
    return judge_kernel({std::vector{wanted}, std::vector{Leaf{"result", *vector_of(dtype, kernel)}}},
                        planted)
        .at(0)
        .agreement;
  }

  DType dtype;
  std::vector<Extended> kernel;
  std::vector<Extended> reference;
  std::vector<Extended> spread;
};

TEST(KernelOracle, CodeMayFlipOnlyOnATie) {
  for (const DType dtype : {DType::kInt8, DType::kFloat8E4M3Fn}) {
    TrialResult result(dtype, 9, 0);
    result.kernel[7] = 10;
    EXPECT_EQ(result.agreement(), Agreement::kFails);
    result.spread[7] = 1;
    EXPECT_EQ(result.agreement(), Agreement::kWithinRounding);
  }
}

TEST(KernelOracle, MissedTieIsOneStepAndRare) {
  TrialResult result(DType::kInt8, 9, 0);
  result.spread[0] = 1;
  result.kernel[7] = 10;
  EXPECT_EQ(result.agreement(), Agreement::kWithinRounding);
  result.kernel[7] = 11;
  EXPECT_EQ(result.agreement(), Agreement::kFails);
  result.kernel[7] = result.kernel[8] = 10;
  EXPECT_EQ(result.agreement(), Agreement::kFails);
}

TEST(KernelOracle, TruncationFailsWhereEveryElementMayFlip) {
  TrialResult result(DType::kInt8, 9, 1);
  for (std::size_t i = 0; i < kTrialElements; i += 2) result.kernel[i] = 8;
  EXPECT_EQ(result.agreement(), Agreement::kFails);
  for (std::size_t i = 0; i < kTrialElements; i += 4) result.kernel[i] = 10;
  EXPECT_EQ(result.agreement(), Agreement::kUndecided);
}

TEST(KernelOracle, SmallErrorFailsIfItIsEverywhere) {
  TrialResult result(DType::kBFloat16, 1, 0x1p-8L);
  result.kernel[0] = 1 + 0x1p-7L;
  EXPECT_EQ(result.agreement(), Agreement::kWithinRounding);
  result.kernel.assign(kTrialElements, 1 + 0x1p-6L);
  EXPECT_EQ(result.agreement(), Agreement::kFails);
}

TEST(KernelOracle, CancelledElementIsSuspectOnlyWhileItsErrorIsSlight) {
  TrialResult result(DType::kBFloat16, 1, 0x1p-8L);
  result.reference[0] = result.spread[0] = 0x1p-20L;
  result.kernel[0] = 0x1p-8L;
  EXPECT_EQ(result.agreement(), Agreement::kSuspect);
  result.kernel[0] = 0x1p-5L;
  EXPECT_EQ(result.agreement(), Agreement::kFails);
}

TEST(KernelOracle, PlantedNanMayShrinkButNotVanishOrBecomeInfinite) {
  TrialResult result(DType::kFloat32, 1, 0);
  result.reference[0] = result.reference[1] = kNan;
  EXPECT_EQ(result.agreement(Planted::kNan), Agreement::kFails);
  EXPECT_EQ(result.agreement(Planted::kInfinity), Agreement::kIdentical);
  result.kernel[0] = kNan;
  EXPECT_EQ(result.agreement(Planted::kNan), Agreement::kIdentical);
  result.kernel[1] = kInfinity;
  EXPECT_EQ(result.agreement(Planted::kNan), Agreement::kFails);
}

TEST(KernelOracle, NumberForTheReferencesOwnNanIsUndecided) {
  TrialResult result(DType::kFloat32, 1, 0);
  result.reference.assign(kTrialElements, kNan);
  EXPECT_EQ(result.agreement(), Agreement::kUndecided);
}

}  // namespace
}  // namespace ulpfuzz
