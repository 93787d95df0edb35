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

TestCase chain_of(DType dtype) {
  return softmax_of_product(tensor_of(dtype, {2, 3}, {{10.1}, {7.3}, {-9.7}, {0.3}, {-1.9}, {2.2}}),
                            vector_of(dtype, {1.1, 1.7, -1.3}));
}

std::vector<Bounded<Extended>> reference_of(const TestCase& test) {
  return Expression{test.formula.graph, test.drawn.tensors(), test.formula.outputs.front().reference}
      .elements();
}

TEST(Chain, TheReferenceComposesBothOps) {
  const TestCase test = chain_of(kFloat64);
  const auto weight = [&](std::int64_t flat) {
    return std::exp(test.drawn.inputs[0].tensor->at(flat).re * test.drawn.inputs[1].tensor->at(flat % 3).re);
  };
  const std::vector<Bounded<Extended>> reference = reference_of(test);
  ASSERT_EQ(reference.size(), 6U);
  for (std::int64_t i = 0; i < 6; ++i) {
    const std::int64_t row = i - i % 3;
    const Extended wanted = weight(i) / (weight(row) + weight(row + 1) + weight(row + 2));
    EXPECT_LE(std::fabs(reference[i].re / wanted - 1), 0x1p-57L) << i;
  }
}

// Rounding a product near 12 to float16 moves it by up to 2^-8, and the probabilities in proportion.
TEST(Chain, TheBoundCarriesTheRoundingOfTheLink) {
  const TestCase test = chain_of(kFloat16);
  const Bounded<Extended> chained = reference_of(test).front();
  const Bounded<Extended> fused =
      expression("softmax(a * b, -1)", test.drawn.tensors(), kFloat16).elements().front();
  EXPECT_EQ(chained.re, fused.re);
  EXPECT_LT(fused.error.hard / fused.re, 0x1p-14L);
  EXPECT_GT(chained.error.tight / chained.re, 0x1p-8L);
  // The product may be 2 ULP off, as it may be by itself.
  EXPECT_LT(chained.error.hard / chained.re, 0x1p-3L);
}

Outcome fit_after(const std::string& formula, DType dtype, Extended input, Extended observed) {
  const Bounded<Extended> reference =
      expression(formula, {vector_of(dtype, {input})}, dtype).elements().front();
  return judge_element(convert(dtype, {observed}), reference, dtype, {}).outcome;
}

TEST(Chain, AnEarlierCallsRoundingMayCrossAJumpOrLeaveADomain) {
  EXPECT_LT(fit_after("floor(handed_on(sin(pi * a), float32)) + 2e-8", kFloat32, 1, -1), Outcome::kSuspect);
  EXPECT_LT(fit_after("atan2(handed_on(slack(a, 1e4), float32), -1)", kFloat32, -1e-4L, 3.1415L),
            Outcome::kSuspect);
  EXPECT_LT(fit_after("acos(handed_on(tanh(a), float32))", kFloat32, 9, kNan), Outcome::kSuspect);
  EXPECT_EQ(fit_after("acos(handed_on(tanh(a), float32))", kFloat32, 1, kNan), Outcome::kFail);
}

TEST(Chain, AnOverflowBesideAnInfinityMayGiveNan) {
  const auto fit = [](Extended factor) {
    const std::vector inputs = {vector_of(kFloat32, {factor, -kInfinity}),
                                vector_of(kFloat32, {2e36L, 2e36L})};
    const auto reference =
        expression("amax(handed_on(dot(a, b, [0], keep), float32), [0])", inputs, kFloat32);
    return judge_element({kNan}, reference.elements().front(), kFloat32, {}).outcome;
  };
  EXPECT_LT(fit(200), Outcome::kSuspect);
  EXPECT_EQ(fit(2), Outcome::kFail);
}

TEST(Chain, AnOverflowInsideAnEarlierCallMayBeHandedOn) {
  const std::string formula = "maximum(handed_on(a * 4 - a * 3, float32), 1)";
  EXPECT_LT(fit_after(formula, kFloat32, 1e38L, 1), Outcome::kSuspect);
  EXPECT_EQ(fit_after(formula, kFloat32, 1e37L, 1), Outcome::kFail);
}

TEST(Chain, AnEarlierCallMayOverflowOrGiveEitherZero) {
  EXPECT_LT(fit_after("log(handed_on(exp(a), float16))", kFloat16, 12, kInfinity), Outcome::kSuspect);
  EXPECT_LT(fit_after("1 / handed_on(a * 0, float32)", kFloat32, 1, -kInfinity), Outcome::kSuspect);
}

TEST(Chain, PyTorchPassesAndAWrongElementFails) {
  for (const DType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16}) {
    const TestCase test = chain_of(dtype);
    SCOPED_TRACE(test_text(test));
    ASSERT_EQ(test.program.steps.size(), 2U);
    Observation observation = run_on_torch(test.program);
    ASSERT_TRUE(std::holds_alternative<Returned>(observation));
    for (const Precision precision : {Precision::kExtended, Precision::kMultiprecision}) {
      const Judgement judgement = judged(test, observation, precision);
      EXPECT_TRUE(judgement.verdicts.empty());
      EXPECT_EQ(judgement.decided, 6);
    }
    Tensor& output = std::get<Returned>(observation).outputs.front();
    output.set(3, {output.at(3).re * (1 + 256 * format_of(dtype).unit_roundoff)});
    const Judgement wrong = judged(test, observation);
    ASSERT_TRUE(wrong.fails());
    EXPECT_EQ(wrong.verdicts.front().index, (Index{1, 0}));
  }
}

}  // namespace
}  // namespace ulpfuzz
