// The baseline test passes sound sums in any order, and names the region of a fault that the bound admits.
#include <gtest/gtest.h>

#include "engine/triage/explain.h"
#include "oracles/oracle.h"
#include "tests/oracles/corruptions.h"
#include "tests/oracles/formula_case.h"
#include "tests/oracles/judgement.h"
#include "tolerance/arithmetic.h"
#include "tolerance/matrix_unit.h"

namespace ulpfuzz {
namespace {

constexpr std::int64_t kSide = 48;
constexpr std::int64_t kTerms = 4096;

// A product of two matrices, whose kernels are doubles that add in float32.
struct MatrixCase {
  SharedTensor a;
  SharedTensor b;
  TestCase test = formula_case("matmul(a, transpose(b))", {a, b});

  explicit MatrixCase(DType dtype)
      : MatrixCase(normal_tensor(dtype, {kSide, kTerms}, 1), normal_tensor(dtype, {kSide, kTerms}, 2)) {}
  MatrixCase(SharedTensor left, SharedTensor right) : a(std::move(left)), b(std::move(right)) {}

  // `add` takes the running sum, the two factors and the term's number.
  template <class Add>
  [[nodiscard]] Tensor by(Add add) const {
    std::array<std::vector<double>, 2> values;
    for (std::int64_t i = 0; i < a->count(); ++i) {
      values[0].push_back(static_cast<double>(a->at(i).re));
      values[1].push_back(static_cast<double>(b->at(i).re));
    }
    Tensor result = filled(a->dtype, {kSide, kSide}, {});
    for (std::int64_t i = 0; i < result.count(); ++i) {
      const double* x = &values[0][i / kSide * kTerms];
      const double* y = &values[1][i % kSide * kTerms];
      float sum = 0;
      for (std::int64_t k = 0; k < kTerms; ++k) sum = add(sum, x[k], y[k], k);
      result.set(i, {sum});
    }
    return result;
  }

  [[nodiscard]] Judgement judge(const Tensor& result, const Profile& profile = {}) const {
    return judged(test, Returned{{result}}, Precision::kExtended, profile, kernel_policy());
  }
};

float serially(float sum, double x, double y, std::int64_t /*k*/) { return sum + static_cast<float>(x * y); }

float in_tf32(float sum, double x, double y, std::int64_t /*k*/) {
  const auto cut = [](double value) {
    return std::bit_cast<double>(std::bit_cast<std::uint64_t>(value) >> 42U << 42U);
  };
  return sum + static_cast<float>(cut(x) * cut(y));
}

const WrongRegion& region_of(const Judgement& judgement) {
  return std::get<WrongRegion>(
      std::ranges::find(judgement.verdicts, Outcome::kFail, &Verdict::outcome)->evidence);
}

void expect_passes(const Judgement& judgement) {
  EXPECT_FALSE(judgement.fails());
  EXPECT_TRUE(judgement.is_judged());
  EXPECT_FALSE(judgement.is_sampled);
}

TEST(Baseline, PassesASerialSumInEachDtype) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    const MatrixCase product(dtype);
    expect_passes(product.judge(product.by(serially)));
  }
}

// These errors are many times what independent roundings would give, so only the simulation admits them.
TEST(Baseline, PassesASerialSumWhoseErrorsAllLeanOneWay) {
  Tensor tenths = filled(DType::kFloat32, {kSide, kTerms}, {0.1L});
  tenths.set(0, {0.2L});
  const MatrixCase product(std::make_shared<const Tensor>(tenths), std::make_shared<const Tensor>(tenths));
  const Tensor result = product.by(serially);
  const Extended truth = kTerms * tenths.at(1).re * tenths.at(1).re;
  ASSERT_GT(std::fabs(result.at(result.count() - 1).re - truth),
            4 * std::sqrt(kTerms / 12.0) * 0x1p-24 * truth);
  expect_passes(product.judge(result));
}

TEST(Baseline, FailsTf32ThatTheBoundAdmitsUnlessTheDeviceUsesIt) {
  const MatrixCase product(DType::kFloat32);
  const Tensor result = product.by(in_tf32);
  const Judgement judgement = product.judge(result);
  ASSERT_TRUE(judgement.fails());
  EXPECT_FALSE(region_of(judgement).is_past_bound);
  EXPECT_EQ(region_of(judgement).box, whole_box(result.shape));
  EXPECT_GT(region_of(judgement).times, 100);
  expect_passes(product.judge(result, profile_with({"tf32", "tensor-cores"})));
}

TEST(Baseline, AdmitsTruncatedSumsOnlyOnTensorCores) {
  Tensor sizes = *normal_tensor(DType::kFloat32, {kSide, kTerms}, 1);
  for (std::int64_t i = 0; i < sizes.count(); ++i) sizes.set(i, {round_to(kTf32, std::fabs(sizes.at(i).re))});
  const MatrixCase product(std::make_shared<const Tensor>(sizes), std::make_shared<const Tensor>(sizes));
  const Tensor result = product.by([](float sum, double x, double y, std::int64_t /*k*/) {
    return static_cast<float>(std::bit_cast<double>(std::bit_cast<std::uint64_t>(sum + x * y) >> 29U << 29U));
  });
  EXPECT_TRUE(product.judge(result).fails());
  expect_passes(product.judge(result, profile_with({"tf32", "tensor-cores"})));
}

// Terms of one sign drift, and those of both signs do not.
TEST(Baseline, HoldsAFloat8ProductToTheUnitOfItsGpu) {
  constexpr std::int64_t kDepth = 512;
  for (const bool has_signs : {true, false}) {
    Tensor values = *normal_tensor(DType::kFloat8E4M3Fn, {kSide, kDepth}, 1);
    std::vector<double> rows;
    for (std::int64_t i = 0; i < values.count(); ++i) {
      if (!has_signs) values.set(i, {magnitude(values.at(i))});
      rows.push_back(static_cast<double>(values.at(i).re));
    }
    const TestCase test =
        formula_case("matmul(b * a, transpose(b))",
                     {tensor_of(DType::kFloat32, {}, {{1}}), std::make_shared<const Tensor>(values)});
    const auto on = [&](int capability) {
      Tensor result = filled(DType::kFloat32, {kSide, kSide}, {});
      const auto row = [&](std::int64_t at) { return std::span(rows).subspan(at * kDepth, kDepth); };
      for (std::int64_t i = 0; i < result.count(); ++i)
        result.set(i, {unit_dot(tensor_core_of(capability, UnitInput::kFloat8), row(i / kSide),
                                row(i % kSide), {0x1p-6, 0x1p-6}, 0)});
      return result;
    };
    const auto as = [&](const Tensor& result, int capability) {
      const Profile profile =
          profile_with({"tensor-cores", "compute-capability-" + std::to_string(capability)});
      return judged(test, Returned{{result}}, Precision::kExtended, profile, kernel_policy());
    };
    for (const int capability : {89, 90, 100}) {
      expect_passes(as(on(capability), capability));
      expect_passes(as(on(capability), 0));
    }
    Tensor hopper = on(90);
    EXPECT_TRUE(as(hopper, 100).fails());
    for (std::int64_t i = 0; i < hopper.count(); ++i) hopper.set(i, {hopper.at(i).re * 0.9L});
    EXPECT_TRUE(as(hopper, 90).fails());
  }
}

TEST(Baseline, FailsAHalfPrecisionAccumulatorButNotTwoStoredParts) {
  const MatrixCase product(DType::kBFloat16);
  const auto stored_every = [&](std::int64_t terms) {
    return product.by([=](float sum, double x, double y, std::int64_t k) {
      return serially(k % terms == 0 ? static_cast<float>(convert(DType::kBFloat16, {sum}).re) : sum, x, y,
                      k);
    });
  };
  EXPECT_TRUE(product.judge(stored_every(32)).fails());
  expect_passes(product.judge(stored_every(kTerms / 2)));
}

TEST(Baseline, NamesTheRowColumnOrBlockThatIsWrong) {
  const MatrixCase product(DType::kFloat32);
  const Tensor right = product.by(serially);
  const Tensor lowered = product.by(in_tf32);
  for (const auto& [box, words] : {std::pair(Box{{7, 0}, {1, kSide}}, "the region [7, :] errs"),
                                   std::pair(Box{{0, 40}, {kSide, 1}}, "the region [:, 40] errs"),
                                   std::pair(Box{{16, 32}, {16, 16}}, "the region [16:32, 32:48] errs")}) {
    Tensor result = right;
    walk(box.shape, {kSide, 1}, box.offset({kSide, 1}),
         [&](std::int64_t at) { result.set(at, lowered.at(at)); });
    const Judgement judgement = product.judge(result);
    ASSERT_TRUE(judgement.fails()) << words;
    EXPECT_EQ(region_of(judgement).box, box);
    EXPECT_NE(symptom_text(product.test, judgement.verdicts.front()).find(words), std::string::npos) << words;
  }
}

TEST(Screening, FindsOneWrongElementAmongMillions) {
  const SharedTensor x = normal_tensor(DType::kBFloat16, {1500, 2100}, 1);
  const TestCase test = formula_case("a", {x});
  for (const Extended wrong : {kNan, kInfinity, x->at(1'234'567).re * (1 + 0x1p-6L)}) {
    Tensor result = *x;
    result.set(1'234'567, {wrong});
    const Judgement judgement = judged(test, Returned{{result}});
    ASSERT_TRUE(judgement.fails());
    EXPECT_EQ(judgement.verdicts.front().index, unflatten(1'234'567, x->shape));
  }
  expect_passes(judged(test, Returned{{*x}}));
}

// tests/benchmarks/oracle_strength.cc does this in every dtype and at more sizes.
TEST(Corruptions, NoGrossOneOfAnyShippedOpPassesInSilenceAndNoRightResultFails) {
  const Generator generator{shipped_catalog(), 4096};
  Random random(1);
  int gross = 0;
  int failed = 0;
  for (const Binding* binding : first_bindings()) {
    const auto test =
        binding->op->is_random() ? std::nullopt : draw_case(generator, *binding, Length::kLong, random);
    if (!test || test->formula.outputs.size() != 1 || !test->formula.outputs.front().reference) continue;
    // Where checks constrain what the formula leaves open, its values are not a right result.
    if (!test->formula.checks.empty()) continue;
    const std::optional<Truth> truth = truth_of(*test, test->drawn.tensors());
    if (!truth || truth->right.count() == 0) continue;
    const Policy policy = for_own_calls(library_policy());
    EXPECT_NE(fate_of(*test, truth->right, policy).outcome, "fails") << test_text(*test);
    for (const ResultCorruption& corruption : kEveryCorruption) {
      const std::optional<Tensor> wrong = corruption.apply(*test, *truth, random);
      if (!wrong || !gross_element(*test, *wrong, *truth)) continue;
      const std::string_view outcome = fate_of(*test, *wrong, policy).outcome;
      EXPECT_NE(outcome, "passes") << corruption.name << ": " << test_text(*test);
      ++gross;
      failed += outcome == "fails" ? 1 : 0;
    }
  }
  EXPECT_GT(gross, 500);
  EXPECT_GT(failed, gross * 95 / 100);
}

}  // namespace
}  // namespace ulpfuzz
