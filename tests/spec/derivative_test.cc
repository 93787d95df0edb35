// Gradients against central differences of the same graph, taken with 200 bits.
#include "core/spec/derivative.h"

#include <gtest/gtest.h>

#include <cmath>
#include <set>

#include "tests/generate/shipped_cases.h"
#include "tests/spec/expression.h"
#include "tolerance/element.h"

namespace ulpfuzz {
namespace {

using enum DType;
using enum Primitive;

// A difference errs by about the square of the step, and keeps 140 bits.
constexpr double kStep = 0x1p-60;
// Both sides come back rounded to Wide.
constexpr Extended kRelativeError = 0x1p-62L;
constexpr Extended kAbsoluteError = 0x1p-100L;

// Away from zero, and from ties.
SharedTensor generic(DType dtype, const Shape& shape, Random& random) {
  std::vector<Number> values(element_count(shape));
  for (Number& value : values)
    value = {random.sign() * random.uniform(0.1, 0.9), random.sign() * random.uniform(0.1, 0.9)};
  return tensor_of(dtype, shape, values);
}

NodeId add_input(Expression& formula, const SharedTensor& tensor) {
  formula.inputs.push_back(tensor);
  return formula.graph.source(kInput, static_cast<int>(formula.inputs.size()) - 1, tensor->dtype,
                              tensor->shape);
}

// Of the same kind and shape as `node`.
NodeId add_seed(Expression& formula, NodeId node, Random& random) {
  const DType dtype = formula.graph[node].kind == Kind::kComplex ? kComplex128 : kFloat64;
  return add_input(formula, generic(dtype, formula.graph[node].shape, random));
}

// A copy of `root`'s formula that reads `replacement` for `input`.
NodeId substituted(Graph& graph, NodeId root, NodeId input, NodeId replacement) {
  std::vector<NodeId> copies;
  for (int i = 0; i <= root.index; ++i) {
    Node node = graph[{i}];
    for (NodeId& operand : node.operands) operand = copies[operand.index];
    copies.push_back(i == input.index ? replacement : graph.add(std::move(node)));
  }
  return copies.back();
}

// The derivative of real(sum(conj(seed) * root)) as one element of `input` moves in `direction`.
Extended slope(Expression formula, NodeId seed, NodeId input, std::int64_t element, Number direction) {
  Graph& graph = formula.graph;
  Tensor step = filled(graph[input].kind == Kind::kComplex ? kComplex128 : kFloat64, graph[input].shape, {});
  step.set(element, {kStep * direction.re, kStep * direction.im});
  const Value move{add_input(formula, std::make_shared<const Tensor>(std::move(step)))};
  const Value above{substituted(graph, formula.root, input, graph.apply(kAdd, {{input}, move}))};
  const Value below{substituted(graph, formula.root, input, graph.apply(kSub, {{input}, move}))};
  Value::List axes;
  for (std::int64_t axis = 0; axis < std::ssize(graph[seed].shape); ++axis) axes.push_back({axis});
  const NodeId change =
      graph.apply(kDot, {{graph.apply(kConj, {{seed}})}, {graph.apply(kSub, {above, below})}, {axes}});
  return formula.elements(change, Precision::kMultiprecision).front().re / (2 * kStep);
}

// Returns the gradient, as a formula that can be differentiated again.
Expression expect_gradient(Expression formula, NodeId input, Random& random) {
  const NodeId seed = add_seed(formula, formula.root, random);
  Expression derived = formula;
  derived.root = gradient(derived.graph, formula.root, seed, input, shipped_catalog());
  EXPECT_EQ(derived.graph[derived.root].shape, formula.graph[input].shape);
  const std::vector<Bounded<Extended>> grad = derived.elements(Precision::kMultiprecision);
  const bool is_complex = formula.graph[input].kind == Kind::kComplex;
  for (std::int64_t i = 0; i < std::ssize(grad); ++i) {
    const Number wanted{slope(formula, seed, input, i, {1, 0}),
                        is_complex ? slope(formula, seed, input, i, {0, 1}) : 0};
    EXPECT_LE(magnitude({grad[i].re - wanted.re, grad[i].im - wanted.im}),
              magnitude(wanted) * kRelativeError + kAbsoluteError)
        << "element " << i << " of input " << input.index << " is (" << grad[i].re << ", " << grad[i].im
        << "), not (" << wanted.re << ", " << wanted.im << ")";
    EXPECT_LT(grad[i].error.hard, 1e-3L * (1 + magnitude(wanted))) << "the gradient's bound says nothing";
  }
  return derived;
}

void expect_gradients(const Expression& formula, Random& random) {
  for (int i = 0; i < std::ssize(formula.inputs); ++i) {
    if (is_inexact(formula.inputs[i]->dtype)) expect_gradient(formula, {i}, random);
  }
}

// Formulas of a matrix `a` and a row `b`, each of which may be real or complex.
constexpr std::array kOnAnyNumbers = {
    "a + b",
    "a - b",
    "a * b",
    "a / b",
    "b / a",
    "-a * a",
    "conj(a) * b",
    "real(a * b)",
    "where(real(a) > 0, a, b)",
    "exp(a)",
    "expm1(a)",
    "log(1 + a)",
    "log1p(a)",
    "sqrt(1 + a)",
    "sin(a)",
    "cos(a)",
    "sinh(a)",
    "cosh(a)",
    "tanh(a)",
    "cast(a, complex128) * b",
    "rounded(a, dtype(a))",
    "slack(a, b)",
    "exp(a - detached(a)) * exp(detached(a))",
    "reshape(a, [3, 2])",
    "broadcast(b, [2, 1, 3])",
    "permute(broadcast(a, [4, 2, 3]), [1, 2, 0])",
    "slice(a, 1, 2, 2, -2)",
    "slice(a, 0, 1, 3, 0)",
    "take(a, iota(5) % 2, 1)",
    "gather(a, reshape(iota(4) % 2, [2, 2]), 0)",
    "sum(a, 0)",
    "sum(a * b, [0, 1], keep)",
    "dot(a, b, 1)",
    "dot(a, b, 0)",
    "dot(a, sum(b, 0), 1)",
    "dot_onto(a, b, b, 0)",
    "dot_onto(a, a, sum(b, 0), 1)",
    "cumsum(a, 1)",
    "cumprod(a, 1)",
    "cumprod(a, 0)",
    "prod(a, 1)",
    "prod(a * b, [0, 1])",
    "imag(a * b)",
    "abs(a)",
    "log2(1 + a) + log10(1 + a)",
    "tan(a)",
    "asin(a) * acos(a)",
    "atan(a) * atanh(a)",
    "asinh(a) * acosh(2 + a)",
    "handed_on(a, dtype(a))",
    "either(a, b)",
    "unspecified(a, false)",
    "concat(a, unsqueeze(b, 0), 0)",
    "windows(a, 1, 2, 1, 1)",
    "windows(concat(a, a, 0), 0, 2, 2, 1)",
    "scatter_add(a, reshape(iota(4) % 2, [2, 2]), first(a * b, 1, 2), 1)",
    "fft(a, 1)",
};
constexpr std::array kOnRealNumbers = {
    "maximum(a, b)",
    "erf(a)",
    "erfc(a)",
    "amax(a, 1)",
    "amax(a, [0, 1])",
    "complex_of(a, b)",
    "copysign(a, b)",
    "pow(1 + a, b)",
    "atan2(a, b)",
    "hypot(a, b)",
    "fmod(a, b)",
    "remainder(a, b)",
    "floor_divide(a, b) * a",
    "(sign(a) + floor(a) + ceil(a) + trunc(a) + round(a)) * a",
    "quantize(a, float8_e4m3fn) * a",
    "exp2(a)",
    "sinpi(a)",
    "erfcx(a)",
    "erfinv(a)",
    "ndtri((1 + a) / 2)",
    "lgamma(a)",
    "digamma(a)",
    "i0(a)",
    "i1(a)",
    "i0e(a)",
    "i1e(a)",
    "j0(a)",
    "j1(a)",
    "cummax(a, 1)",
    "sort(a, 1)",
    "sort(a, 0)",
    "det(concat(a, unsqueeze(b, 0), 0))",
    "det(first(a, 1, 2))",
};

std::vector<std::pair<std::string, Expression>> rule_formulas(Random& random) {
  std::vector<std::pair<std::string, Expression>> formulas;
  const auto add = [&](const std::string& text, DType a, DType b) {
    formulas.emplace_back(
        text + " of " + std::string(name_of(a)) + " and " + std::string(name_of(b)),
        expression(text, {generic(a, {2, 3}, random), generic(b, {3}, random)}, kComplex128));
  };
  for (const char* text : kOnRealNumbers) add(text, kFloat64, kFloat64);
  for (const char* text : kOnAnyNumbers) {
    for (const DType a : {kFloat64, kComplex128}) {
      for (const DType b : {kFloat64, kComplex128}) add(text, a, b);
    }
  }
  return formulas;
}

// These are computed in long double, whose differences need a far wider step.
constexpr std::array kCoarseRules = {std::pair{kY0, "y0(a)"},
                                     std::pair{kY1, "y1(a)"},
                                     std::pair{kK0e, "k0e(a)"},
                                     std::pair{kK1e, "k1e(a)"},
                                     std::pair{kExpi, "expi(a)"},
                                     std::pair{kZeta, "zeta(2.5, a)"},
                                     std::pair{kGammainc, "gammainc(40, a)"},
                                     std::pair{kGammaincc, "gammaincc(0.75, a)"}};

void expect_coarse_slope(const std::string& text, Extended x) {
  constexpr Extended kCoarseStep = 0x1p-22L;
  Expression formula =
      expression(text, {vector_of(kFloat64, {x - kCoarseStep, x, x + kCoarseStep})}, kFloat64);
  const std::vector<Bounded<Extended>> values = formula.elements();
  const NodeId seed = add_input(formula, vector_of(kFloat64, {1, 1, 1}));
  const NodeId grad = gradient(formula.graph, formula.root, seed, {0}, shipped_catalog());
  const Extended wanted = (values[2].re - values[0].re) / (2 * kCoarseStep);
  EXPECT_LT(std::fabs(formula.elements(grad, Precision::kExtended)[1].re / wanted - 1), 1e-9L) << text;
}

TEST(Derivative, EachRuleMatchesDifferences) {
  Random random(1);
  std::set<Primitive> tried;
  for (const auto& [primitive, text] : kCoarseRules) {
    for (const Extended x : {0.25L, 3.0L, 50.0L}) expect_coarse_slope(text, x);
    tried.insert(primitive);
  }
  for (const auto& [text, formula] : rule_formulas(random)) {
    SCOPED_TRACE(text);
    expect_gradients(formula, random);
    const std::vector<bool> needed = formula.graph.needed_by({formula.root});
    for (int i = 0; i < formula.graph.size(); ++i) {
      if (needed[i]) tried.insert(formula.graph[{i}].primitive);
    }
  }
  for (const PrimitiveSignature& signature : signatures()) {
    EXPECT_TRUE(shipped_catalog().derivative_of(signature.primitive) == nullptr ||
                tried.contains(signature.primitive))
        << "add a formula with " << signature.name << " to this test";
  }
}

// The test case's first output, with generic values in the place of its floats.
Expression at_generic_values(const TestCase& test, Random& random) {
  std::vector<SharedTensor> inputs = test.drawn.tensors();
  for (SharedTensor& input : inputs) {
    if (is_inexact(input->dtype)) input = generic(input->dtype, input->shape, random);
  }
  return {test.formula.graph, inputs, test.formula.outputs.front().reference};
}

TEST(Derivative, ShippedOpsMatchDifferences) {
  Random random(2);
  const Generator generator{shipped_catalog(), 12, {kFloat64, kComplex128}};
  for (const char* api :
       {"torch.softmax", "torch.log_softmax", "torch.logsumexp", "torch.matmul", "torch.maximum",
        "torch.lerp", "torch.einsum", "torch.sigmoid", "torch.nn.functional.gelu",
        "torch.nn.functional.layer_norm", "torch.nn.functional.linear", "torch.nn.functional.cross_entropy",
        "torch.nn.functional.scaled_dot_product_attention"}) {
    int checked = 0;
    for (int draw = 0; draw < 200 && checked < 4; ++draw) {
      const auto test = draw_case(generator, shipped_binding(api), Length::kShort, random);
      if (!test || test->drawn.inputs.front().tensor->count() < 4) continue;
      SCOPED_TRACE(test_text(*test));
      expect_gradients(at_generic_values(*test, random), random);
      ++checked;
    }
    EXPECT_EQ(checked, 4) << api;
  }
}

TEST(Derivative, SecondDerivativesMatchDifferencesOfTheFirst) {
  Random random(3);
  for (const char* text : {"softmax(a * b, -1)", "tanh(matmul(a, unsqueeze(b, 1)))",
                           "a / sqrt(variance(a, [1], 0, keep) + 0.1) * b"}) {
    SCOPED_TRACE(text);
    const std::vector inputs = {generic(kFloat64, {2, 3}, random), generic(kFloat64, {3}, random)};
    const Expression first = expect_gradient(expression(text, inputs, kFloat64), {0}, random);
    expect_gradient(first, {0}, random);
    expect_gradient(first, {1}, random);
  }
}

TEST(Derivative, ATwoStepCaseIsDifferentiatedThroughItsLink) {
  Random random(4);
  const TestCase chain =
      softmax_of_product(generic(kFloat64, {3, 4}, random), generic(kFloat64, {4}, random));
  expect_gradients(at_generic_values(chain, random), random);
}

// With tanh' = 1 - y^2, the gradient at 6 keeps only two or three digits.
TEST(Derivative, AGradientHasABoundOfItsOwn) {
  Expression formula = expression("tanh(a)", {vector_of(kFloat32, {6})}, kFloat32);
  const NodeId grad =
      gradient(formula.graph, formula.root, formula.graph.lift({1.0}), {0}, shipped_catalog());
  const Bounded<Extended> reference = formula.elements(grad, Precision::kExtended).front();
  const float y = std::tanh(6.0F);
  EXPECT_EQ(judge_element({1 / std::cosh(6.0F) / std::cosh(6.0F)}, reference, kFloat32, {}).outcome,
            Outcome::kPass);
  EXPECT_EQ(judge_element({1 - y * y}, reference, kFloat32, {}).outcome, Outcome::kFail);
}

TEST(Derivative, ANarrowFormulasSumsAreNarrowToo) {
  const auto bound_of = [](const std::string& text) {
    Expression formula = expression(text, {vector_of(DType::kBFloat16, {1})}, DType::kBFloat16);
    const NodeId grad =
        gradient(formula.graph, formula.root, formula.graph.lift({1.0}), {0}, shipped_catalog());
    return formula.elements(grad, Precision::kExtended).front().error.hard;
  };
  EXPECT_LT(bound_of("broadcast(a, [1000])"), 1);
  EXPECT_GT(bound_of("narrow(broadcast(a, [1000]), bfloat16)"), 100);
}

TEST(Derivative, ADetachedValueIsAConstant) {
  Expression formula = expression("a * detached(a)", {vector_of(kFloat64, {3})}, kFloat64);
  const NodeId grad =
      gradient(formula.graph, formula.root, formula.graph.lift({1.0}), {0}, shipped_catalog());
  EXPECT_EQ(formula.elements(grad, Precision::kExtended).front().re, 3);
}

TEST(Derivative, APrimitiveWithNoRuleHasNone) {
  Expression formula = expression("svdvals(reshape(a, [1, 1]))", {vector_of(kFloat64, {2})}, kFloat64);
  const NodeId seed = formula.graph.lift({1.0});
  EXPECT_FALSE(gradient(formula.graph, formula.root, seed, {0}, shipped_catalog()));
}

// How `derivative` fares as the derivative of a formula at `x`, with a seed of 1.
Outcome outcome_of_derivative(const std::string& text, Extended x, Extended slope, Derivative::Mode mode) {
  Expression formula = expression(text, {vector_of(kFloat64, {x}), vector_of(kFloat64, {1})}, kFloat64);
  const Output derived =
      differentiated(formula.graph, {"y", kFloat64, {1}, formula.root}, {mode, 0, 1}, shipped_catalog());
  return judge_element({slope}, formula.elements(derived.reference, Precision::kExtended).front(), kFloat64,
                       {})
      .outcome;
}

TEST(Derivative, AKinkAdmitsItsSubgradientsAlone) {
  for (const auto mode : {Derivative::Mode::kReverse, Derivative::Mode::kForward}) {
    for (const char* text : {"maximum(a, 0)", "where(a > 0, a, 0)", "(abs(a) + a) / 2"}) {
      for (const Extended slope : {0.0L, 0.3L, 1.0L})
        EXPECT_LE(outcome_of_derivative(text, 0, slope, mode), Outcome::kUndecided) << text;
      for (const Extended slope : {-0.1L, 1.1L, kNan})
        EXPECT_EQ(outcome_of_derivative(text, 0, slope, mode), Outcome::kFail) << text;
      EXPECT_EQ(outcome_of_derivative(text, 1e-300L, 0.9L, mode), Outcome::kFail) << text;
    }
  }
}

TEST(Derivative, ABranchNotTakenLeavesNoTrace) {
  for (const auto mode : {Derivative::Mode::kReverse, Derivative::Mode::kForward}) {
    EXPECT_EQ(outcome_of_derivative("where(a < 1, 3 * a, log(a))", 0, 3, mode), Outcome::kPass);
    EXPECT_EQ(outcome_of_derivative("where(a < 1, 3 * a, log(a))", 0, kNan, mode), Outcome::kFail);
  }
}

TEST(Derivative, NothingIsAskedAtAPatchedPointOrOutsideTheDomain) {
  for (const auto mode : {Derivative::Mode::kReverse, Derivative::Mode::kForward}) {
    EXPECT_EQ(outcome_of_derivative("where(a == 0, 1, expm1(a) / a)", 0, 0.5L, mode), Outcome::kUndecided);
    EXPECT_EQ(outcome_of_derivative("log(a)", -1, kNan, mode), Outcome::kUndecided);
  }
}

// With the seed g and the tangent v, both <gradient, v> and <g, tangent> are the derivative of <g, f> along
// v.
TEST(Derivative, TangentsAreTheTransposeOfGradients) {
  Random random(5);
  for (auto& named : rule_formulas(random)) {
    Expression& formula = named.second;
    Graph& graph = formula.graph;
    const NodeId g = add_seed(formula, formula.root, random);
    const NodeId v = add_seed(formula, {0}, random);
    const Output output{"y", formula.inputs[2]->dtype, graph[g].shape, formula.root};
    const auto product = [&](Derivative::Mode mode, NodeId seed, const Tensor& other) {
      const NodeId derived =
          differentiated(graph, output, {mode, 0, seed.index}, shipped_catalog()).reference;
      Extended total = 0;
      std::int64_t i = 0;
      for (const Bounded<Extended>& each : formula.elements(derived, Precision::kExtended)) {
        total += each.re * other.at(i).re + each.im * other.at(i).im;
        ++i;
      }
      return static_cast<double>(total);
    };
    EXPECT_NEAR(product(Derivative::Mode::kReverse, g, *formula.inputs[3]),
                product(Derivative::Mode::kForward, v, *formula.inputs[2]), 1e-12)
        << named.first;
  }
}

TEST(Gradient, OfAConditionWithExponentiallyManyPaths) {
  Random random(1);
  Expression formula;
  Graph& graph = formula.graph;
  const NodeId x = add_input(formula, generic(kFloat64, {4}, random));
  NodeId condition = graph.apply(kLess, {{x}, {0.0}});
  for (int i = 1; i <= 60; ++i) {
    const NodeId other = graph.apply(kLess, {{x}, {1.0 * i}});
    condition = graph.apply(kBitOr, {{condition}, {graph.apply(kBitAnd, {{condition}, {other}})}});
  }
  formula.root = graph.apply(kWhere, {{condition}, {graph.apply(kMul, {{x}, {x}})}, {x}});
  expect_gradients(formula, random);
}

}  // namespace
}  // namespace ulpfuzz
