#include "engine/model/pair_oracle.h"

#include <gtest/gtest.h>

namespace ulpfuzz::model {
namespace {

// One side's single result, its value in float64, and how far that side's roundings move it.
struct OneResult {
  OneResult(DType dtype, double value, double exact, double spread, Shape shape = {1})
      : outputs{{}, {{"result", filled(dtype, shape, {value})}}},
        shadows{{{"result",
                  {filled(DType::kFloat64, shape, {exact}), filled(DType::kFloat64, shape, {spread})}}}} {}

  Outputs outputs;
  Shadows shadows;
};

PairVerdict judged(const OneResult& a, const OneResult& b) {
  return judge_pair({a.outputs, a.shadows}, {b.outputs, b.shadows});
}

const OneResult kSoundResult(DType::kFloat32, 1, 1, 1e-7);

TEST(PairOracle, AllowsWhatTheNarrowerSideCanExplain) {
  const OneResult narrow(DType::kBFloat16, 1.01, 1, 1e-2);
  EXPECT_EQ(judged(kSoundResult, narrow).verdict.agreement, Agreement::kWithinRounding);
  EXPECT_EQ(judged(narrow, kSoundResult).verdict.agreement, Agreement::kWithinRounding);
  EXPECT_TRUE(judged(kSoundResult, {DType::kBFloat16, 1.5, 1, 1e-2}).verdict.fails());
}

TEST(PairOracle, BlamesTheSideThatFloat64Contradicts) {
  const OneResult wrong(DType::kFloat32, 1.01, 1, 1e-7);
  EXPECT_TRUE(judged(wrong, kSoundResult).verdict.fails());
  EXPECT_TRUE(judged(wrong, kSoundResult).blames_first);
  EXPECT_TRUE(judged(kSoundResult, wrong).verdict.fails());
  EXPECT_FALSE(judged(kSoundResult, wrong).blames_first);
}

TEST(PairOracle, DecidesNothingNearAPole) {
  const PairVerdict pair = judged({DType::kFloat32, 1, 1, 3}, {DType::kFloat32, 1e5, 1, 3});
  EXPECT_EQ(pair.verdict.agreement, Agreement::kUndecided);
  EXPECT_FALSE(pair.are_results_decided);
}

TEST(PairOracle, ExcusesAModerateErrorOnlyWhereTheInputAmplifiesRoundings) {
  const auto is_excused = [](double value, double spread) {
    const OneResult right(DType::kFloat32, 1, 1, spread);
    const PairVerdict pair = judged(right, {DType::kFloat32, value, 1, spread});
    EXPECT_TRUE(pair.verdict.fails());
    return may_be_shared_rounding(pair.verdict, right.shadows, kSoundResult.shadows);
  };
  EXPECT_TRUE(is_excused(1.005, 1e-4));
  EXPECT_FALSE(is_excused(1.5, 1e-4));
  EXPECT_FALSE(is_excused(1.005, 1e-7));
}

TEST(PairOracle, FailsAnotherShapeUnlessRoundingCanChangeIt) {
  OneResult longer(DType::kFloat32, 1, 1, 1e-7, {2});
  EXPECT_EQ(judged(kSoundResult, longer).shape, Shape{1});
  EXPECT_TRUE(judged(kSoundResult, longer).verdict.fails());
  longer.shadows.doubt = "a branch or a shape that one rounding can change";
  EXPECT_FALSE(judged(kSoundResult, longer).verdict.is_decided());
}

}  // namespace
}  // namespace ulpfuzz::model
