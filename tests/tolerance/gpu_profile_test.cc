// Emulations of a GPU's shortcuts pass under the profile that names them, and fail under the IEEE one.
#include <gtest/gtest.h>

#include <bit>
#include <numeric>

#include "core/cases/random.h"
#include "tests/spec/expression.h"
#include "tolerance/arithmetic.h"
#include "tolerance/element.h"
#include "tolerance/matrix_unit.h"

namespace ulpfuzz {
namespace {

using enum DType;
using Values = std::vector<Extended>;
using Words = std::vector<std::string>;

Outcome fit_under(const Words& words, Extended observed, const std::string& formula,
                  const std::vector<SharedTensor>& inputs, DType result) {
  Expression reference = expression(formula, inputs, result);
  reference.profile = profile_with(words);
  return judge_element(convert(result, {observed}), reference.elements().front(), result, reference.profile)
      .outcome;
}

Outcome dot_under(const Words& words, Extended observed, const Values& a, const Values& b, DType dtype) {
  return fit_under(words, observed, "dot(a, b, 0)", {vector_of(dtype, a), vector_of(dtype, b)}, dtype);
}

Values positive_values(DType dtype, std::size_t count, std::uint64_t seed) {
  Random random(seed);
  Values values(count);
  for (Extended& value : values) value = convert(dtype, {random.uniform(0.5, 2)}).re;
  return values;
}

Extended cut_to_tf32(Extended value) {
  return std::bit_cast<float>(std::bit_cast<std::uint32_t>(static_cast<float>(value)) & ~0x1fffU);
}

Extended cut_to_digits(Extended value, int digits, Extended largest) {
  const Extended step = std::ldexp(1.0L, std::ilogb(largest) + 1 - digits);
  return std::trunc(value / step) * step;
}

// Blocks of exact products are aligned to their largest, keep one extra bit, and are truncated.
Extended on_tensor_cores(const Values& a, const Values& b, std::size_t block) {
  Extended sum = 0;
  for (std::size_t first = 0; first < a.size(); first += block) {
    Values terms = {sum};
    for (std::size_t i = first; i < std::min(a.size(), first + block); ++i) terms.push_back(a[i] * b[i]);
    const Extended largest = *std::max_element(terms.begin(), terms.end());
    sum = 0;
    for (const Extended term : terms) sum += cut_to_digits(term, 25, largest);
    sum = cut_to_digits(sum, 24, sum);
  }
  return sum;
}

TEST(GpuProfile, Tf32PassesOnlyUnderItsOwn) {
  for (const std::size_t count : {1, 7, 64, 1000}) {
    const Values a = positive_values(kFloat32, count, 1);
    const Values b = positive_values(kFloat32, count, 2);
    Values cut_a(count);
    Values cut_b(count);
    std::transform(a.begin(), a.end(), cut_a.begin(), cut_to_tf32);
    std::transform(b.begin(), b.end(), cut_b.begin(), cut_to_tf32);
    const Extended observed = on_tensor_cores(cut_a, cut_b, 4);
    EXPECT_EQ(dot_under({"tf32", "tensor-cores"}, observed, a, b, kFloat32), Outcome::kPass) << count;
    EXPECT_EQ(dot_under({"tensor-cores"}, observed, a, b, kFloat32), Outcome::kFail) << count;
    EXPECT_EQ(dot_under({"tf32", "tensor-cores"}, observed * 1.01L, a, b, kFloat32), Outcome::kFail) << count;
  }
}

TEST(GpuProfile, Tf32OfConvolutionsDoesNotReachProducts) {
  const Values a = positive_values(kFloat32, 7, 1);
  Values cut(a.size());
  std::ranges::transform(a, cut.begin(), cut_to_tf32);
  const Extended observed = on_tensor_cores(cut, cut, 4);
  const std::vector inputs = {vector_of(kFloat32, a)};
  const std::string convolution = "in_convolution(dot(a, a, 0))";
  EXPECT_EQ(fit_under({"tf32-convolutions"}, observed, convolution, inputs, kFloat32), Outcome::kPass);
  EXPECT_EQ(fit_under({"tf32"}, observed, convolution, inputs, kFloat32), Outcome::kPass);
  EXPECT_EQ(fit_under({}, observed, convolution, inputs, kFloat32), Outcome::kFail);
  EXPECT_EQ(fit_under({"tf32-convolutions"}, observed, "dot(a, a, 0)", inputs, kFloat32), Outcome::kFail);
}

TEST(GpuProfile, ThreeTf32ProductsPassOnlyInAttention) {
  // All 13 bits past TF32's are set, so the product of the smaller parts, which is left out, is at its
  // largest.
  const Extended x = 1 + 0x1p-10L - 0x1p-23L;
  const Extended big = cut_to_tf32(x);
  const Extended small = round_to(kTf32, x - big);
  const Extended observed = big * big + 2 * big * small;
  const std::vector inputs = {vector_of(kFloat32, {x})};
  const Words words = {"3xtf32-attention", "tensor-cores"};
  const std::string attention = "in_attention(dot(a, a, 0))";
  EXPECT_EQ(fit_under(words, observed, attention, inputs, kFloat32), Outcome::kPass);
  EXPECT_EQ(fit_under({"tensor-cores"}, observed, attention, inputs, kFloat32), Outcome::kFail);
  EXPECT_EQ(fit_under(words, observed, "dot(a, a, 0)", inputs, kFloat32), Outcome::kFail);
  EXPECT_EQ(fit_under(words, x * x * (1 + 0x1p-18L), attention, inputs, kFloat32), Outcome::kFail);
}

TEST(GpuProfile, Float16AccumulatorsReachOnlyFloat16Products) {
  const Values terms(200, convert(kFloat16, {0.1L}).re);
  const Values ones(200, 1);
  Extended observed = 0;
  for (const Extended term : terms) observed = convert(kFloat16, {observed + term}).re;
  const Words words = {"float16-accumulators"};
  EXPECT_EQ(dot_under(words, observed, terms, ones, kFloat16), Outcome::kPass);
  EXPECT_EQ(dot_under({}, observed, terms, ones, kFloat16), Outcome::kFail);
  EXPECT_EQ(fit_under(words, observed, "sum(a, 0)", {vector_of(kFloat16, terms)}, kFloat16), Outcome::kFail);
}

TEST(GpuProfile, BesselFunctionsHaveAnAbsoluteBoundFromEightOn) {
  const auto fit_at = [](const Words& words, Extended x, Extended error) {
    const std::vector inputs = {vector_of(kFloat64, {x})};
    const Extended reference = expression("j0(a)", inputs, kFloat64).elements().front().re;
    return fit_under(words, reference + error, "bessel_j0(a)", inputs, kFloat64);
  };
  EXPECT_EQ(fit_at({"cuda-math"}, 10, 4e-12L), Outcome::kSuspect);
  EXPECT_EQ(fit_at({"cuda-math"}, 10, 6e-12L), Outcome::kFail);
  EXPECT_EQ(fit_at({"cuda-math"}, 7, 4e-12L), Outcome::kFail);
  EXPECT_EQ(fit_at({}, 10, 4e-12L), Outcome::kFail);
}

TEST(GpuProfile, LaterCallAllowsForAFastConvolution) {
  const std::vector inputs = {tensor_of(kFloat32, {2, 1}, {{0}, {5}})};
  const std::string handed_on = "handed_on(in_convolution(dot(a, a, 1)), float32)";
  EXPECT_LT(fit_under({"fast-convolutions"}, 1e-5L, handed_on, inputs, kFloat32), Outcome::kSuspect);
  EXPECT_EQ(fit_under({"fast-convolutions"}, 1e-2L, handed_on, inputs, kFloat32), Outcome::kFail);
  EXPECT_EQ(fit_under({}, 1e-5L, handed_on, inputs, kFloat32), Outcome::kFail);
  EXPECT_EQ(fit_under({"fast-convolutions"}, 1e-5L, "handed_on(dot(a, a, 1), float32)", inputs, kFloat32),
            Outcome::kFail);
}

TEST(GpuProfile, TruncatingSumsPassOnlyUnderTheirOwn) {
  // Each small term is just under the last bit kept, or under the last bit of its block's sum.
  constexpr std::size_t kCount = 2000;
  Values a(kCount, 0x1.ffcp-25L);
  for (std::size_t i = 0; i < kCount; i += 4) a[i] *= 2;
  a.front() = 1;
  const Values ones(kCount, 1);
  const Extended observed = on_tensor_cores(a, ones, 4);
  EXPECT_EQ(dot_under({"tf32", "tensor-cores"}, observed, a, ones, kFloat32), Outcome::kPass);
  EXPECT_EQ(dot_under({"tf32"}, observed, a, ones, kFloat32), Outcome::kFail);
  EXPECT_EQ(dot_under({}, observed, a, ones, kFloat32), Outcome::kFail);
}

TEST(GpuProfile, SmallIntegersStayExact) {
  const Values threes(500, 3);
  const Words words = {"tf32", "tensor-cores"};
  EXPECT_EQ(dot_under(words, 4500, threes, threes, kFloat32), Outcome::kPass);
  EXPECT_EQ(dot_under(words, 4499.99L, threes, threes, kFloat32), Outcome::kFail);
}

TEST(GpuProfile, PartsStoredInHalfPassOnlyUnderTheirOwn) {
  Values a = positive_values(kFloat16, 64, 3);
  for (std::size_t i = 0; i < a.size(); ++i)
    a[i] = convert(kFloat16, {i < 32 ? a[i] : -a[63 - i] * 0.999L}).re;
  Extended observed = 0;
  for (auto part = a.begin(); part != a.end(); part += 16)
    observed += convert(kFloat16, {std::accumulate(part, part + 16, 0.0L)}).re;
  const Values ones(64, 1);
  EXPECT_LT(dot_under({"float16-reductions"}, observed, a, ones, kFloat16), Outcome::kSuspect);
  EXPECT_EQ(dot_under({"bfloat16-reductions"}, observed, a, ones, kFloat16), Outcome::kFail);
}

TEST(GpuProfile, AtomicsAddInTheOutputsDType) {
  const Values terms(200, convert(kFloat16, {0.1L}).re);
  Extended observed = 0;
  for (const Extended term : terms) observed = convert(kFloat16, {observed + term}).re;
  const std::vector inputs = {vector_of(kFloat16, {0}), vector_of(kInt64, Values(200, 0)),
                              vector_of(kFloat16, terms)};
  EXPECT_LE(fit_under({"atomics"}, observed, "scatter_add(a, b, c, 0)", inputs, kFloat16), Outcome::kSuspect);
  EXPECT_EQ(fit_under({}, observed, "scatter_add(a, b, c, 0)", inputs, kFloat16), Outcome::kFail);
}

TEST(GpuProfile, FlushingOfInputsAndOfResultsAreApart) {
  const std::vector subnormal = {vector_of(kFloat32, {0x1p-130L}), vector_of(kFloat32, {0x1p100L})};
  EXPECT_LT(fit_under({"flushes-float32-inputs"}, 0, "a * b", subnormal, kFloat32), Outcome::kSuspect);
  EXPECT_EQ(fit_under({"flushes-float32-results", "flushes-float64-inputs"}, 0, "a * b", subnormal, kFloat32),
            Outcome::kFail);
  const std::vector close = {vector_of(kFloat32, {0x1.8p-126L}), vector_of(kFloat32, {0x1p-126L})};
  EXPECT_LT(fit_under({"flushes-float32-results"}, 0, "a - b", close, kFloat32), Outcome::kSuspect);
  EXPECT_EQ(fit_under({}, 0, "a - b", close, kFloat32), Outcome::kFail);
}

TEST(GpuProfile, SubnormalBFloat16FactorsAreFlushedOnlyUnderTheirOwn) {
  EXPECT_LT(dot_under({"flushes-bfloat16-factors"}, 0, {0x1p-127L}, {0x1p60L}, kBFloat16), Outcome::kSuspect);
  EXPECT_EQ(dot_under({}, 0, {0x1p-127L}, {0x1p60L}, kBFloat16), Outcome::kFail);
  EXPECT_EQ(dot_under({"flushes-bfloat16-factors"}, 0, {0x1p-126L}, {0x1p60L}, kBFloat16), Outcome::kFail);
}

TEST(GpuProfile, AnInferencePrecisionAllowsItsOwnDigitsAndNoFewer) {
  const std::vector inputs = {vector_of(kFloat64, {0.3L}), vector_of(kFloat64, {0.7L})};
  const auto product_in = [](DType dtype) {
    const Format& format = format_of(dtype);
    return round_to(format, round_to(format, 0.3L) * round_to(format, 0.7L));
  };
  EXPECT_EQ(fit_under({}, product_in(kFloat32), "a * b", inputs, kFloat64), Outcome::kFail);
  EXPECT_EQ(fit_under({"infers-in-float32"}, product_in(kFloat32), "a * b", inputs, kFloat64),
            Outcome::kPass);
  EXPECT_EQ(fit_under({"infers-in-float32"}, product_in(kBFloat16), "a * b", inputs, kFloat64),
            Outcome::kFail);
  EXPECT_EQ(fit_under({"infers-in-bfloat16"}, product_in(kBFloat16), "a * b", inputs, kFloat64),
            Outcome::kPass);
  EXPECT_EQ(fit_under({"infers-in-bfloat16"}, 0.23L, "a * b", inputs, kFloat64), Outcome::kFail);
}

TEST(GpuProfile, StatedUlpsWidenOnlyTheirFunction) {
  const std::vector inputs = {vector_of(kFloat64, {0.3L})};
  const auto off_by_8 = [&](const std::string& formula) {
    const Extended reference = expression(formula, inputs, kFloat64).elements().front().re;
    return reference + 8 * ulp(format_of(kFloat64), reference);
  };
  EXPECT_EQ(fit_under({"cuda-math"}, off_by_8("ndtri(a)"), "ndtri(a)", inputs, kFloat64), Outcome::kPass);
  EXPECT_EQ(fit_under({}, off_by_8("ndtri(a)"), "ndtri(a)", inputs, kFloat64), Outcome::kSuspect);
  EXPECT_EQ(fit_under({"cuda-math"}, off_by_8("exp(a)"), "exp(a)", inputs, kFloat64), Outcome::kSuspect);
}

}  // namespace
}  // namespace ulpfuzz
