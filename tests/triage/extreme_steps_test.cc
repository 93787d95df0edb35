// Which wrong elements on ordinary inputs are edges, and which stay wrong.
#include "engine/triage/extreme_steps.h"

#include <gtest/gtest.h>

#include "engine/triage/failure.h"
#include "tests/oracles/formula_case.h"

namespace ulpfuzz {
namespace {

SharedTensor halves(const std::vector<Extended>& values) { return vector_of(DType::kFloat16, values); }
SharedTensor many_halves(std::size_t count, Extended value) { return halves(std::vector(count, value)); }

Verdict miss_of_first(const TestCase& test, Extended observed) {
  const Output& output = test.formula.outputs.front();
  const Index first(output.shape.size());
  const Number expected =
      ReferenceValues(test, Precision::kExtended).at(output.reference, first, {}).value().number();
  return {.index = first, .observed = {observed}, .expected = expected};
}

// The extremity of a failure in which the formula's first element came back as `observed`.
Extremity extremity_of_miss(const std::string& formula, const std::vector<SharedTensor>& inputs,
                            Extended observed = kInfinity) {
  const TestCase test = formula_case(formula, inputs);
  return extremities_of(test, miss_of_first(test, observed), {}).most();
}

constexpr Extremity kEdge = Extremity::kExtreme;
constexpr Extremity kWrong = Extremity::kOrdinary;

TEST(ExtremeSteps, OneTermOrAFewThatOverflowHalfAreAnEdge) {
  EXPECT_EQ(extremity_of_miss("sqrt(a * a)", {halves({300})}), kEdge);
  EXPECT_EQ(extremity_of_miss("sum(a, 0) / 4", {many_halves(4, 20000)}), kEdge);
  EXPECT_EQ(extremity_of_miss("dot(a, b, 0)", {halves({2, -2}), many_halves(2, 40000)}), kEdge);
  EXPECT_EQ(extremity_of_miss("a / sqrt(sum(a * a, 0))", {many_halves(2, 400)}, 0), kEdge);
  // Another order takes the zero last.
  EXPECT_EQ(extremity_of_miss("a * b * c", {halves({0}), halves({20000}), halves({4})}), kEdge);
  // The length does not matter where one term overflows alone.
  std::vector<Extended> mostly_zero(1000);
  mostly_zero[7] = 20000;
  EXPECT_EQ(extremity_of_miss("sum(a, 0) * 4 / 1000", {halves(mostly_zero)}), kEdge);
}

TEST(ExtremeSteps, ManyModerateValuesThatOverflowHalfStayWrong) {
  EXPECT_EQ(extremity_of_miss("sum(a, 0) / 132", {many_halves(132, 500)}), kWrong);
  EXPECT_EQ(extremity_of_miss("sum(a * b, 0) / sum(b, 0)", {many_halves(20000, 5), many_halves(20000, 1)}),
            kWrong);
  // Each sum fits, and their product is large only because they are long.
  EXPECT_EQ(extremity_of_miss("sqrt(sum(a * a, 0) * sum(a * a, 0))", {many_halves(300, 1)}), kWrong);
  EXPECT_EQ(extremity_of_miss("sum(a, 0)", {many_halves(4096, 1)}, 2048), kWrong);
}

TEST(ExtremeSteps, LargeHalfValuesThatNoOverflowExplainsStayWrong) {
  EXPECT_EQ(extremity_of_miss("sin(a)", {halves({40000})}), kWrong);
  EXPECT_EQ(extremity_of_miss("sum(a, 0) / 2", {halves({20000, 20000})}), kWrong);
  EXPECT_EQ(extremity_of_miss("log1p(exp(a))", {halves({12})}), kWrong);
  EXPECT_EQ(extremity_of_miss("sqrt(a * a)", {vector_of(DType::kFloat32, {300})}), kWrong);
  // The square overflows, which gives 1 and never 0.25.
  EXPECT_EQ(extremity_of_miss("1 - a / sqrt(a * a) / 2", {halves({300})}, 1), kEdge);
  EXPECT_EQ(extremity_of_miss("1 - a / sqrt(a * a) / 2", {halves({300})}, 0.25), kWrong);
}

TEST(ExtremeSteps, OnlyTheFailingElementsTermsCount) {
  EXPECT_EQ(extremity_of_miss("sqrt(a * a)", {halves({3, 300})}), kWrong);
}

TEST(ExtremeSteps, OverflowIsAnEdgeOnlyInTheWidestInteger) {
  const auto pair_of = [](DType dtype, Extended value) { return vector_of(dtype, {value, value}); };
  EXPECT_EQ(extremity_of_miss("floor_divide(sum(a, 0), 2)", {pair_of(DType::kInt64, 0x1p62L)}, 1), kEdge);
  EXPECT_EQ(extremity_of_miss("floor_divide(sum(a, 0), 2)", {pair_of(DType::kInt64, 0x1p60L)}, 1), kWrong);
  EXPECT_EQ(extremity_of_miss("floor_divide(sum(a, 0), 2)", {pair_of(DType::kInt8, 100)}, 1), kWrong);
}

TEST(ExtremeSteps, AScalarThatWrapsAroundIsAnEdgeIfThatGivesTheResult) {
  const SharedTensor bytes = vector_of(DType::kUInt8, {7});
  const auto scalar = [](Extended value) { return tensor_of(DType::kInt64, {}, {{value}}); };
  EXPECT_EQ(extremity_of_miss("maximum(a, b)", {bytes, scalar(-1)}, 255), kEdge);
  EXPECT_EQ(extremity_of_miss("maximum(a, b)", {bytes, scalar(-1)}, 8), kWrong);
  EXPECT_EQ(extremity_of_miss("maximum(a, b)", {bytes, scalar(1)}, 255), kWrong);

  TestCase test = formula_case("maximum(a, -1)", {bytes});
  EXPECT_FALSE(loses_scalar(test, miss_of_first(test, 255), {})) << "the call does not pass that number";
  test.drawn.steps.front().arguments = {Value{std::int64_t{-1}}};
  EXPECT_TRUE(loses_scalar(test, miss_of_first(test, 255), {}));
}

TEST(ExtremeSteps, ADerivativeAtAPoleIsAnEdge) {
  const auto is_at_pole = [](const std::string& formula, const std::vector<Extended>& values,
                             bool is_derivative = true) {
    TestCase test = formula_case(formula, {vector_of(DType::kFloat32, values)});
    test.drawn.derivatives.resize(is_derivative ? 1 : 0);
    return is_derivative_at_pole(test, miss_of_first(test, kInfinity), {});
  };
  const std::string guarded = "where(a == 0, 0, a * log(a))";
  EXPECT_TRUE(is_at_pole(guarded, {0, 1}));
  EXPECT_FALSE(is_at_pole(guarded, {1, 0}));
  EXPECT_FALSE(is_at_pole(guarded, {0, 1}, false));
  // This singularity is removable, and the function is smooth there.
  EXPECT_FALSE(is_at_pole("where(a == 0, 1, sin(a) / a)", {0}));
}

}  // namespace
}  // namespace ulpfuzz
