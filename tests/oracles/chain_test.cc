// A case of two linked ops, from its reference to a run on PyTorch.
#include <gtest/gtest.h>

#include <cmath>

#include "tests/generate/shipped_cases.h"
#include "tests/oracles/judgement.h"
#include "tests/oracles/python.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

using enum DType;

Trial chain_of(DType dtype) {
  return softmax_of_product(tensor_of(dtype, {2, 3}, {{10.1}, {7.3}, {-9.7}, {0.3}, {-1.9}, {2.2}}),
                            vector_of(dtype, {1.1, 1.7, -1.3}));
}

std::vector<Bounded<Wide>> truth_of(const Trial& trial) {
  return Expression{trial.formula.graph, trial.drawn.tensors(), trial.formula.outputs.front().truth}
      .elements();
}

TEST(Chain, TheReferenceComposesBothOps) {
  const Trial trial = chain_of(kFloat64);
  const auto weight = [&](std::int64_t flat) {
    return std::exp(trial.drawn.inputs[0].tensor->at(flat).re *
                    trial.drawn.inputs[1].tensor->at(flat % 3).re);
  };
  const std::vector<Bounded<Wide>> truth = truth_of(trial);
  ASSERT_EQ(truth.size(), 6U);
  for (std::int64_t i = 0; i < 6; ++i) {
    const std::int64_t row = i - i % 3;
    const Wide wanted = weight(i) / (weight(row) + weight(row + 1) + weight(row + 2));
    EXPECT_LE(std::fabs(truth[i].re / wanted - 1), 0x1p-57L) << i;
  }
}

// Rounding a product near 12 to float16 moves it by up to 2^-8, and the probabilities in proportion.
TEST(Chain, TheBoundCarriesTheRoundingOfTheLink) {
  const Trial trial = chain_of(kFloat16);
  const Bounded<Wide> chained = truth_of(trial).front();
  const Bounded<Wide> fused =
      expression("softmax(a * b, -1)", trial.drawn.tensors(), kFloat16).elements().front();
  EXPECT_EQ(chained.re, fused.re);
  EXPECT_LT(fused.error.hard / fused.re, 0x1p-14L);
  EXPECT_GT(chained.error.tight / chained.re, 0x1p-8L);
  // The product may be 2 ULP off, as it may be by itself.
  EXPECT_LT(chained.error.hard / chained.re, 0x1p-3L);
}

Fit fit_after(const std::string& formula, DType dtype, Wide input, Wide observed) {
  const Bounded<Wide> truth = expression(formula, {vector_of(dtype, {input})}, dtype).elements().front();
  return fit_element(convert(dtype, {observed}), truth, dtype, {}).fit;
}

TEST(Chain, AnEarlierCallsRoundingMayCrossAJumpOrLeaveADomain) {
  EXPECT_LT(fit_after("floor(handed_on(sin(pi * a), float32)) + 2e-8", kFloat32, 1, -1), Fit::kSuspect);
  EXPECT_LT(fit_after("atan2(handed_on(slack(a, 1e4), float32), -1)", kFloat32, -1e-4L, 3.1415L),
            Fit::kSuspect);
  EXPECT_LT(fit_after("acos(handed_on(tanh(a), float32))", kFloat32, 9, kNan), Fit::kSuspect);
  EXPECT_EQ(fit_after("acos(handed_on(tanh(a), float32))", kFloat32, 1, kNan), Fit::kFail);
}

TEST(Chain, AnEarlierCallMayOverflowOrGiveEitherZero) {
  EXPECT_LT(fit_after("log(handed_on(exp(a), float16))", kFloat16, 12, kInfinity), Fit::kSuspect);
  EXPECT_LT(fit_after("1 / handed_on(a * 0, float32)", kFloat32, 1, -kInfinity), Fit::kSuspect);
}

TEST(Chain, PyTorchPassesAndAWrongElementFails) {
  for (const DType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16}) {
    const Trial trial = chain_of(dtype);
    SCOPED_TRACE(trial_text(trial));
    ASSERT_EQ(trial.call.steps.size(), 2U);
    Observation observation = run_on_torch(trial.call);
    ASSERT_TRUE(std::holds_alternative<Returned>(observation));
    for (const Depth depth : {Depth::kWide, Depth::kPrecise}) {
      const Judgement judgement = judged(trial, observation, depth);
      EXPECT_TRUE(judgement.verdicts.empty());
      EXPECT_EQ(judgement.decided, 6);
    }
    Tensor& output = std::get<Returned>(observation).outputs.front();
    output.set(3, {output.at(3).re * (1 + 256 * format_of(dtype).unit_roundoff)});
    const Judgement wrong = judged(trial, observation);
    ASSERT_TRUE(wrong.fails());
    EXPECT_EQ(wrong.verdicts.front().index, (Index{1, 0}));
  }
}

}  // namespace
}  // namespace ulpfuzz
