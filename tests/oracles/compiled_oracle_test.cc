#include "oracles/compiled_oracle.h"

#include <gtest/gtest.h>

#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

// One element of a result, which is repeated `count` times.
struct ComparedElement {
  Extended compiled;
  Extended eager;
  Extended shadow;
  Extended spread;
  DType dtype = DType::kFloat32;
  std::string place = "result";
  std::size_t count = 1;
};

Comparison comparison_of(const ComparedElement& element) {
  const auto all = [&](DType dtype, Extended value) {
    return *vector_of(dtype, std::vector(element.count, value));
  };
  Leaf eager{element.place, all(element.dtype, element.eager)};
  eager.shadow = Shadow{all(DType::kFloat64, element.shadow), all(DType::kFloat64, element.spread)};
  return {std::vector{eager}, std::vector{Leaf{element.place, all(element.dtype, element.compiled)}}};
}

Agreement agreement_of(const ComparedElement& element) { return judge(comparison_of(element)).agreement; }

TEST(CompiledOracle, AllowanceFollowsTheSpread) {
  EXPECT_EQ(agreement_of({1.001, 1, 1, 1e-3}), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_of({1.001, 1, 1, 1e-7}), Agreement::kFails);
  EXPECT_EQ(agreement_of({1.000005, 1, 1, 1e-7}), Agreement::kSuspect);
  EXPECT_EQ(agreement_of({1, 1, 1, 1e-7}), Agreement::kIdentical);
}

TEST(CompiledOracle, ResultThatIsBetterThanTheEagerOnePasses) {
  EXPECT_EQ(agreement_of({300, kInfinity, 300, kInfinity, DType::kFloat16}), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_of({2, 7, 2, 1e-7}), Agreement::kWithinRounding);
}

TEST(CompiledOracle, WrongEagerResultExcusesNoThirdValue) {
  EXPECT_EQ(agreement_of({5, 7, 2, 1e-7}), Agreement::kFails);
  EXPECT_EQ(agreement_of({7.000001, 7, 0, 0}), Agreement::kWithinRounding);
}

TEST(CompiledOracle, SlightErrorLikeTheEagerOneIsOnlySuspect) {
  EXPECT_EQ(agreement_of({1.0005, 0.9998, 1, 1e-7}), Agreement::kSuspect);
  EXPECT_EQ(agreement_of({1.0005, 0.99995, 1, 1e-7}), Agreement::kFails);
  EXPECT_EQ(agreement_of({1.005, 0.998, 1, 1e-7}), Agreement::kFails);
}

TEST(CompiledOracle, IntegerMayDifferOnlyWhereARoundingFlipsIt) {
  EXPECT_EQ(agreement_of({4, 3, 3, 0, DType::kInt64}), Agreement::kFails);
  EXPECT_EQ(agreement_of({4, 3, 3, kInfinity, DType::kInt64}), Agreement::kUndecided);
}

// A model's tensor whose values have the norm 1, with these errors. Each largest is five times the mean.
Agreement agreement_by_norms(double compiled, double eager, double spread, double size_ratio = 1,
                             double steady_ratio = INFINITY) {
  Comparison comparison = comparison_of({1.5, 1, 1, 0});
  Leaf& leaf = std::get<std::vector<Leaf>>(comparison.eager).front();
  leaf.errors = {
      {compiled, 5 * compiled}, {eager, 5 * eager}, {spread, 5 * spread}, {1, 5}, size_ratio, steady_ratio};
  leaf.sample = Index{7};
  return judge(comparison).agreement;
}

TEST(CompiledOracle, TensorOfAModelIsHeldToTheUncompiledCallsError) {
  EXPECT_EQ(agreement_by_norms(0.03, 0.01, 0), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_by_norms(0.05, 0.01, 0.02), Agreement::kFails);
  EXPECT_EQ(agreement_by_norms(1e-3, 1e-6, 1e-5), Agreement::kFails);
  EXPECT_EQ(agreement_by_norms(1e-4, 1e-5, 1e-5), Agreement::kSuspect);
  EXPECT_EQ(agreement_by_norms(INFINITY, 1e-6, 1e-5), Agreement::kFails);
}

TEST(CompiledOracle, SpreadAloneVouchesOnlyForAnErrorThatLeavesDigits) {
  EXPECT_EQ(agreement_by_norms(0.05, 1e-6, 0.1), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_by_norms(0.9, 0.1, 2), Agreement::kUndecided);
}

TEST(CompiledOracle, FewUnsteadyElementsDoNotLeaveATensorUndecided) {
  EXPECT_EQ(agreement_by_norms(0.4, 0.07, 3, 1, 1.2), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_by_norms(0.4, 0.07, 3, 1, 5), Agreement::kUndecided);
  // Those elements are still held to their spread.
  EXPECT_EQ(agreement_by_norms(0.4, 0.07, 0.1, 1, 1.2), Agreement::kFails);
}

TEST(CompiledOracle, ZerosAndANegatedTensorDoNotPassWhereRoundingLeavesNoDigit) {
  EXPECT_EQ(agreement_by_norms(1.1, 1, 0), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_by_norms(0.4, 0.2, 0), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_by_norms(1, 1, 0, 0), Agreement::kFails);
  EXPECT_EQ(agreement_by_norms(1.73, 1, 0), Agreement::kUndecided);
}

TEST(CompiledOracle, AllowanceAsWideAsTheValueDecidesNothing) {
  EXPECT_EQ(agreement_of({0, 1, 1, 0.5}), Agreement::kUndecided);
  // But a value that cancels to zero is all rounding error.
  EXPECT_EQ(agreement_of({-1e-8, 1e-8, 1e-17, 1e-8}), Agreement::kWithinRounding);
}

TEST(CompiledOracle, ManyErrorsNearTheirAllowanceFailTogether) {
  EXPECT_EQ(agreement_of({1.04, 1, 1, 0.01}), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_of({1.04, 1, 1, 0.01, DType::kFloat32, "result", 64}), Agreement::kFails);
}

TEST(CompiledOracle, NanIsFreeOnlyWhereAGradientIsNotFinite) {
  EXPECT_EQ(judge(comparison_of({kNan, 1, 1, 1e-7})).symptom, Symptom::kNan);
  EXPECT_EQ(judge(comparison_of({0, kNan, kNan, 0})).symptom, Symptom::kFinite);
  EXPECT_EQ(agreement_of({0, kNan, kNan, 0, DType::kFloat32, "gradients[x]"}), Agreement::kWithinRounding);
  EXPECT_EQ(agreement_of({kNan, 1, 1, 1e-7, DType::kFloat32, "gradients[x]"}), Agreement::kFails);
}

TEST(CompiledOracle, WithoutAShadowAGrossDifferenceFails) {
  const auto peers = [](Extended value) {
    return judge({std::vector{Leaf{"result", *vector_of(DType::kFloat32, {1})}},
                  std::vector{Leaf{"result", *vector_of(DType::kFloat32, {value})}}});
  };
  EXPECT_EQ(peers(1.0001).agreement, Agreement::kWithinRounding);
  EXPECT_EQ(std::pair(peers(1.01).agreement, peers(1.01).rung), std::pair(Agreement::kFails, Rung::kPeer));
}

TEST(CompiledOracle, PlaceThatOneSideLacksFails) {
  const std::vector<Leaf> more = {{"result", "1"}, {"log[0]", 2.0}};
  const std::vector<Leaf> fewer = {{"result", "1"}};
  EXPECT_EQ(judge({more, fewer}).place, "log[0]");
  EXPECT_TRUE(judge({fewer, more}).fails());
}

TEST(CompiledOracle, ExceptionIsABugOnlyIfEagerRunsAndNothingDocumentsIt) {
  const CallEnding returned = std::vector<Leaf>{};
  EXPECT_TRUE(judge({returned, CallError{"KeyError", "site"}}).fails());
  EXPECT_EQ(judge({returned, CallError{"Unsupported", "site", true}}).agreement, Agreement::kRefused);
  EXPECT_EQ(judge({CallError{}, CallError{}}).agreement, Agreement::kRefused);
  EXPECT_EQ(judge({CallError{}, returned}).agreement, Agreement::kUndecided);
}

TEST(CompiledOracle, DoubtTurnsAFailureIntoAGapAndNeverAPass) {
  Comparison comparison = comparison_of({2, 1, 1, 0});
  comparison.doubt = "random numbers";
  EXPECT_EQ(judge(comparison).agreement, Agreement::kUndecided);
}

}  // namespace
}  // namespace ulpfuzz
