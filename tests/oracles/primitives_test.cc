// Every primitive against mpmath. mpmath_cases.py writes the cases and describes their text.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdlib>
#include <iomanip>
#include <set>
#include <sstream>

#include "tests/oracles/python.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

// A sixteenth of one float64 rounding, so that the reference's own error cannot move a verdict.
constexpr Extended kExtendedError = 0x1p-57L;
// The result comes back as Wide: one rounding there, and one in reading mpmath's value.
constexpr Extended kReturnedError = 0x1p-63L;
// What three float64 terms can pin down, less a few bits.
constexpr Extended kPreciseError = 0x1p-150L;
// Those in special_functions.h have one form for both precisions, which is good to half a float64 rounding.
constexpr std::array kInLongDouble = {"y0(",   "y1(",       "k0e(",       "k1e(",  "airy_ai(",
                                      "expi(", "gammainc(", "gammaincc(", "zeta(", "betainc("};
constexpr Extended kLongDoubleError = 0x1p-54L;

struct MpmathCase {
  std::string formula;
  std::vector<SharedTensor> inputs;
  Shape shape;
  std::vector<Number> values;
  // What the error of each part is relative to.
  std::vector<Number> scales;
  // Three complex128 tensors that sum to the values.
  std::vector<SharedTensor> terms;

  [[nodiscard]] Expression built() const { return expression(formula, inputs, DType::kComplex128); }
  [[nodiscard]] bool is_in_long_double() const {
    return std::ranges::any_of(kInLongDouble, [&](const char* each) { return formula.starts_with(each); });
  }
};

Shape read_shape(std::istream& text) {
  std::size_t rank = 0;
  text >> rank;
  Shape shape(rank);
  for (std::int64_t& size : shape) text >> size;
  return shape;
}

std::vector<Number> read_numbers(std::istream& text, const Shape& shape) {
  std::vector<Number> numbers(element_count(shape));
  for (Number& number : numbers) {
    std::string re;
    std::string im;
    text >> re >> im;
    number = {std::strtold(re.c_str(), nullptr), std::strtold(im.c_str(), nullptr)};
  }
  return numbers;
}

std::vector<MpmathCase> read_cases() {
  std::istringstream text(python_output("tests/oracles/mpmath_cases.py"));
  text.exceptions(std::ios::failbit);
  std::size_t count = 0;
  text >> count;
  std::vector<MpmathCase> cases(count);
  for (MpmathCase& each : cases) {
    std::getline(text >> std::ws, each.formula);
    text >> count;
    each.inputs.resize(count);
    for (SharedTensor& input : each.inputs) {
      std::string dtype;
      text >> dtype;
      const Shape shape = read_shape(text);
      input = tensor_of(dtype_named(dtype).value_or(DType::kBool), shape, read_numbers(text, shape));
    }
    each.shape = read_shape(text);
    each.values = read_numbers(text, each.shape);
    each.scales = read_numbers(text, each.shape);
    for (int i = 0; i < 3; ++i)
      each.terms.push_back(tensor_of(DType::kComplex128, each.shape, read_numbers(text, each.shape)));
  }
  return cases;
}

const std::vector<MpmathCase>& mpmath_cases() {
  static const std::vector<MpmathCase> cases = read_cases();
  return cases;
}

bool is_near(Extended got, Extended wanted, Extended allowed) {
  if (std::isnan(wanted)) return std::isnan(got);
  return got == wanted || (std::isfinite(wanted) && std::fabs(got - wanted) <= allowed);
}

bool is_near(Number got, Number wanted, Number scale, Extended relative, Extended floor) {
  return is_near(got.re, wanted.re, scale.re * relative + floor) &&
         is_near(got.im, wanted.im, scale.im * relative + floor);
}

std::string miss_text(const MpmathCase& each, std::size_t at, Number got, Number wanted) {
  std::ostringstream text;
  const auto write = [&](Number value) { text << " (" << value.re << ", " << value.im << ")"; };
  text << std::setprecision(17) << each.formula << " at " << at << " of";
  for (const SharedTensor& input : each.inputs) {
    if (input->shape == each.shape) write(input->at(static_cast<std::int64_t>(at)));
  }
  text << std::setprecision(21) << " is";
  write(got);
  text << ", not";
  write(wanted);
  return text.str();
}

void expect_mpmath_values(Precision precision, Extended relative) {
  for (const MpmathCase& each : mpmath_cases()) {
    const Expression built = each.built();
    ASSERT_EQ(built.graph[built.root].shape, each.shape) << each.formula;
    const std::vector<Bounded<Extended>> got = built.elements(precision);
    ASSERT_EQ(got.size(), each.values.size()) << each.formula;
    for (std::size_t i = 0; i < got.size(); ++i) {
      if (!is_near(got[i].number(), each.values[i], each.scales[i],
                   each.is_in_long_double() ? kLongDoubleError : relative,
                   std::numeric_limits<Extended>::min()))
        ADD_FAILURE() << miss_text(each, i, got[i].number(), each.values[i]);
    }
  }
}

TEST(Primitives, ExtendedValuesMatchMpmath) { expect_mpmath_values(Precision::kExtended, kExtendedError); }

TEST(Primitives, PreciseValuesMatchMpmath) {
  expect_mpmath_values(Precision::kMultiprecision, kReturnedError);
}

// Subtracting mpmath's value inside the formula shows the digits that a Wide result would drop.
TEST(Primitives, PreciseValuesMatchMpmathTo150Bits) {
  for (const MpmathCase& each : mpmath_cases()) {
    if (each.is_in_long_double()) continue;
    std::string residual = "(" + each.formula + ")";
    std::vector<SharedTensor> inputs = each.inputs;
    for (const SharedTensor& term : each.terms) {
      residual += std::string(" - ") + static_cast<char>('a' + inputs.size());
      inputs.push_back(term);
    }
    const auto got = expression(residual, inputs, DType::kComplex128).elements(Precision::kMultiprecision);
    for (std::size_t i = 0; i < got.size(); ++i) {
      const bool fits_float64 = is_finite(each.terms[0]->at(static_cast<std::int64_t>(i)));
      if (fits_float64 && !is_near(got[i].number(), {}, each.scales[i], kPreciseError, 0x1p-1074L))
        ADD_FAILURE() << "the residual of " << miss_text(each, i, got[i].number(), {});
    }
  }
}

TEST(Primitives, EachHasAnMpmathCaseForEachKindThatItTakes) {
  std::set<Primitive> on_reals;
  std::set<Primitive> on_complex;
  for (const MpmathCase& each : mpmath_cases()) {
    const Expression built = each.built();
    const std::vector<bool> needed = built.graph.needed_by({built.root});
    for (int i = 0; i < built.graph.size(); ++i) {
      const Node& node = built.graph[{i}];
      const bool is_complex = std::any_of(node.operands.begin(), node.operands.end(),
                                          [&](NodeId id) { return built.graph[id].kind == Kind::kComplex; });
      if (needed[i]) (is_complex ? on_complex : on_reals).insert(node.primitive);
    }
  }
  for (const PrimitiveSignature& signature : signatures()) {
    // It has no formula of its own: the next test reads one.
    if (signature.primitive == Primitive::kObserved) continue;
    EXPECT_TRUE(on_reals.contains(signature.primitive)) << "add " << signature.name << " to mpmath_cases.py";
    if (signature.takes_complex && !signature.operands.empty()) {
      EXPECT_TRUE(on_complex.contains(signature.primitive))
          << "add a complex " << signature.name << " to mpmath_cases.py";
    }
  }
}

TEST(Primitives, AnObservedOutputIsReadExactly) {
  const std::vector<Tensor> observed = {*vector_of(DType::kInt64, {7}),
                                        *vector_of(DType::kFloat64, {0.1, -1e300})};
  Graph graph;
  const NodeId node = graph.source(Primitive::kObserved, 1, DType::kFloat64, {2});
  for (const Precision precision : {Precision::kExtended, Precision::kMultiprecision}) {
    Budget budget;
    const auto arrays = evaluate({graph, {}, &observed, Profile{}, budget}, {node}, precision);
    const auto got = arrays ? elements_of(arrays->front()) : std::vector<Bounded<Extended>>{};
    ASSERT_EQ(got.size(), 2U);
    EXPECT_EQ(got[0].re, 0.1);
    EXPECT_EQ(got[1].re, -1e300);
    EXPECT_TRUE(got[0].is_exact());
  }
}

TEST(Primitives, AnIntegerZeroHasNoSign) {
  const Expression through_integers =
      expression("cast(cast(a, int32), float32)", {vector_of(DType::kFloat32, {-0.5})}, DType::kFloat32);
  EXPECT_FALSE(std::signbit(through_integers.elements().front().re));
}

TEST(Primitives, TheTableIsIndexedByPrimitive) {
  for (std::size_t i = 0; i < signatures().size(); ++i)
    EXPECT_EQ(static_cast<std::size_t>(signatures()[i].primitive), i) << signatures()[i].name;
}

}  // namespace
}  // namespace ulpfuzz
