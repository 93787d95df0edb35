// Tiles give the values and the bounds of the scalar steps, however a result is cut.
#include <fmt/format.h>
#include <gtest/gtest.h>

#include <mutex>
#include <numeric>

#include "oracles/reference_values.h"
#include "oracles/tiles/matrix_product.h"
#include "oracles/tiles/plan.h"
#include "oracles/tiles/walk.h"
#include "tests/generate/shipped_cases.h"
#include "tests/oracles/formula_case.h"

namespace ulpfuzz {
namespace {

struct Concord {
  int compared = 0;
  // The tiles' bound is unknown, or under half of the scalar steps', which only sends an element on to those.
  int narrower = 0;
};

// A tile's bound may be wider by a few roundings, and by more at an exact element, since a tile's sums are
// exact only if all of them are.
void expect_agreement(const TestCase& test, const Profile& profile, Concord& agreement) {
  const Output& output = test.formula.outputs.front();
  const Subgraph part{test.formula.graph, {output.reference}};
  ReferenceValues reference(test, Precision::kExtended);
  const Array<Extended>* whole = reference.of(output.reference, profile);
  const std::vector<SharedTensor> inputs = test.drawn.tensors();
  const auto is_moderate = [](const SharedTensor& each) {
    for (std::int64_t i = 0; i < each->count(); ++i) {
      const Extended size = magnitude(each->at(i));
      if (!(size <= 16) || (size > 0 && size < 0x1p-20L)) return false;
    }
    return true;
  };
  if (whole == nullptr || element_count(output.shape) == 0 || !tiles::can_walk(part) ||
      !std::ranges::all_of(inputs, is_moderate))
    return;
  std::string fault;
  const auto compare = [&](const Bounded<Extended>& wanted, double value, double bound) {
    if ((wanted.flags & ~(kRounded | kChained)) != 0 || !std::isfinite(wanted.error.hard) || wanted.is_nan())
      return;
    ++agreement.compared;
    if (!(2 * bound >= wanted.error.tight)) ++agreement.narrower;
    const Extended allowed = allowance(wanted, output.dtype, profile).hard;
    const Extended own =
        format_of(output.dtype).digits > 24 ? allowed : wanted.error.hard / 1000 + 0x1p-52L * wanted.size();
    // A tie between two whole numbers may go either way.
    const bool is_tie =
        value == std::rint(value) && std::fabs(value - wanted.re) == 1 && wanted.error.hard >= 1;
    if (value != wanted.re && !is_tie && !(std::fabs(value - wanted.re) <= own + 1e-300))
      fault = fmt::format("the value is {}, not {}", value, wanted.re);
    // A bound that is wider than the value passes nothing by itself.
    const Extended roundings =
        is_inexact(output.dtype) ? (wanted.is_exact() ? 256 : 8) * ulp(format_of(output.dtype), value) : 0.5L;
    if (bound > 4 * allowed + roundings && bound <= std::fabs(value))
      fault = fmt::format("the bound of {} is {}, not {}", value, bound, wanted.error.tight);
  };
  const auto visit = [&](std::int64_t /*which*/, const Box& box, const std::vector<tiles::Tile>& roots) {
    const tiles::Tile& tile = roots.front();
    walk<2>(box.shape, {&whole->strides, &tile.strides},
            {whole->offset + box.offset(whole->strides), tile.offset}, [&](const auto& at) {
              compare((*whole)[at[0]], tile.values[at[1]], tile.is_exact() ? 0 : tile.bounds[at[1]]);
            });
  };
  try {
    tiles::for_each_tile({part, inputs, {profile}}, visit);
  } catch (const TooCostly&) {
    if (is_inexact(output.dtype)) fault = "it is too costly";
  }
  EXPECT_TRUE(fault.empty()) << fault << ", in " << test.op().name << ": " << test_text(test);
}

TEST(Tiles, AgreeWithTheScalarStepsOnEveryShippedFormulaAndItsDerivative) {
  const Generator generator{shipped_catalog(), 256};
  Concord agreement;
  Random random(1);
  for (const Binding* binding : first_bindings()) {
    for (const TestCase& test : tests_of(*binding, 6, 256)) expect_agreement(test, {}, agreement);
    for (int i = 0; i < 3; ++i) {
      if (const auto test = draw_case(generator, *binding, Length::kShort, random, Plan::kDerivative))
        expect_agreement(*test, {}, agreement);
    }
  }
  EXPECT_GT(agreement.compared, 30'000);
  EXPECT_LT(agreement.narrower, agreement.compared / 50);
}

// Each formula is large enough to be cut, and some need a node to be kept or a sum to be taken in parts.
TEST(Tiles, GiveTheSameElementsHoweverAResultIsCut) {
  const SharedTensor x = normal_tensor(DType::kFloat32, {1500, 2100}, 1);
  const SharedTensor w = normal_tensor(DType::kFloat32, {2100, 40}, 2);
  for (const char* formula :
       {"softmax(a, 1)", "softmax(a, 0)", "cumsum(a, 0)", "matmul(softmax(a, 1), b)",
        "a - matmul(matmul(a, b), transpose(b))", "reshape(transpose(exp(a)), [3000, 1050])",
        "sum(windows(pad(a, 1, 2, 2, 0), 1, 5, 2, 1), -1)", "concat(flip(a, 1), a * a, 0)"}) {
    const TestCase test = formula_case(formula, {x, w});
    const Output& output = test.formula.outputs.front();
    const Profile profile;
    std::vector<std::pair<Index, double>> corners;
    std::mutex mutex;
    std::int64_t elements = 0;
    tiles::for_each_tile({{test.formula.graph, {output.reference}}, {x, w}, {profile}},
                         [&](std::int64_t /*which*/, const Box& box, const std::vector<tiles::Tile>& roots) {
                           const std::lock_guard lock(mutex);
                           corners.emplace_back(box.start, roots[0].values[roots[0].offset]);
                           elements += element_count(box.shape);
                         });
    EXPECT_GT(corners.size(), 1U) << formula;
    EXPECT_EQ(elements, element_count(output.shape)) << formula;
    std::ranges::sort(corners);
    for (const auto& [index, value] : {corners[corners.size() / 2], corners.back()}) {
      Budget budget;
      const auto wanted = evaluate_at({test.formula.graph, {x, w}, nullptr, profile, budget},
                                      output.reference, index, Precision::kExtended);
      ASSERT_TRUE(wanted) << formula;
      EXPECT_LE(std::fabs(value - wanted->re), wanted->error.tight / 10'000) << formula;
    }
  }
}

TEST(Tiles, TakeASumThatIsTooLongForOneInParts) {
  const SharedTensor x = normal_tensor(DType::kFloat32, {2000, 2000}, 1);
  const TestCase test = formula_case("sum(a * a, [0, 1])", {x});
  const NodeId root = test.formula.outputs.front().reference;
  ASSERT_GT(tiles::plan_for({test.formula.graph, {root}}).bytes, tiles::kUsualBytes);
  Extended wanted = 0;
  for (std::int64_t i = 0; i < x->count(); ++i) wanted += x->at(i).re * x->at(i).re;
  const auto element = ReferenceValues(test, Precision::kExtended).at(root, {}, {});
  ASSERT_TRUE(element);
  EXPECT_LT(std::fabs(element->re - wanted), 1e-12 * wanted);
  // The tight constant of a sum is 2 sqrt(n), and each square is rounded once.
  EXPECT_NEAR(static_cast<double>(element->error.tight / wanted), 4001 * 0x1p-24, 1e-9);
}

TEST(Tiles, StayWithinTheirMemoryOnAttentionOverLongSequences) {
  Graph graph;
  const NodeId q = graph.source(Primitive::kInput, 0, DType::kFloat32, {32768, 1, 128});
  const NodeId k = graph.source(Primitive::kInput, 1, DType::kFloat32, {1, 32768, 128});
  const NodeId scores =
      graph.apply(Primitive::kExp, {{graph.apply(Primitive::kDot, {{q}, {k}, {std::int64_t{2}}})}});
  const tiles::Plan plan =
      tiles::plan_for({graph, {graph.apply(Primitive::kDot, {{scores}, {k}, {std::int64_t{1}}})}});
  EXPECT_LT(plan.bytes, 2 * tiles::kUsualBytes);
}

TEST(Tiles, EachInstructionSetThatTheProcessorHasGivesTheSameProduct) {
  constexpr std::int64_t kRows = 37;
  std::vector<double> left(kRows * 50);
  std::iota(left.begin(), left.end(), -900);
  const auto product_by = [&](void (*multiply)(const tiles::MatrixProduct<double>&)) {
    std::vector<double> result(kRows * kRows, 1);
    multiply({left.data(), left.data(), result.data(), kRows, kRows, 50});
    return result;
  };
  const std::vector<double> plain = product_by(tiles::multiply_with_sse2);
  EXPECT_EQ(plain[1], std::inner_product(left.begin(), left.begin() + 50, left.begin() + 50, 1.0));
  EXPECT_EQ(product_by(tiles::multiply), plain);
}

}  // namespace
}  // namespace ulpfuzz
