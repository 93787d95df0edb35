// The bounds against real kernels: sound ones must never fail, and unsound ones must.
#include <gtest/gtest.h>

#include <cmath>
#include <numeric>
#include <span>

#include "core/cases/random.h"
#include "tests/spec/expression.h"
#include "tolerance/element.h"

namespace ulpfuzz {
namespace {

using enum DType;
using Terms = std::span<const Extended>;
using Kernel = Extended (*)(Terms);

template <class T>
Extended sequential(Terms terms) {
  T sum = 0;
  for (const Extended term : terms) sum += static_cast<T>(term);
  return sum;
}

template <class T>
Extended reversed(Terms terms) {
  return sequential<T>(std::vector<Extended>(terms.rbegin(), terms.rend()));
}

template <class T>
Extended pairwise(Terms terms) {
  if (terms.size() <= 2) return sequential<T>(terms);
  const std::size_t half = terms.size() / 2;
  return static_cast<T>(pairwise<T>(terms.first(half))) + static_cast<T>(pairwise<T>(terms.subspan(half)));
}

template <class T>
Extended eight_lanes(Terms terms) {
  std::array<T, 8> lanes{};
  for (std::size_t i = 0; i < terms.size(); ++i) lanes[i % 8] += static_cast<T>(terms[i]);
  return std::accumulate(lanes.begin(), lanes.end(), T{0});
}

template <class T>
constexpr std::array<Kernel, 4> kSoundSums = {sequential<T>, reversed<T>, pairwise<T>, eight_lanes<T>};

Extended sum_in_float16(Terms terms) {
  Extended sum = 0;
  for (const Extended term : terms) sum = convert(kFloat16, {sum + term}).re;
  return sum;
}

// Equal ends give constant data.
std::vector<Extended> uniform_values(DType dtype, std::size_t count, double low, double high) {
  Random random(count);
  std::vector<Extended> values(count);
  for (Extended& value : values) value = convert(dtype, {random.uniform(low, high)}).re;
  return values;
}

Bounded<Extended> true_sum(DType dtype, const std::vector<Extended>& terms) {
  return expression("sum(a, 0)", {vector_of(dtype, terms)}, dtype).elements().front();
}

Outcome fit_of(Extended observed, const Bounded<Extended>& reference, DType dtype) {
  return judge_element(convert(dtype, {observed}), reference, dtype, Profile{}).outcome;
}

void expect_sound_sums_fit(DType dtype, const std::vector<Extended>& terms, Outcome worst) {
  const Bounded<Extended> reference = true_sum(dtype, terms);
  int which = 0;
  for (const Kernel kernel : dtype == kFloat64 ? kSoundSums<double> : kSoundSums<float>) {
    EXPECT_LE(fit_of(kernel(terms), reference, dtype), worst)
        << "kernel " << which << " on " << terms.size() << " terms of " << name_of(dtype) << " from "
        << terms[0];
    ++which;
  }
}

TEST(Kernels, SoundSumsOfRandomDataAreNotEvenSuspect) {
  for (const DType dtype : {kFloat32, kFloat64, kFloat16, kBFloat16}) {
    for (const std::size_t count : {1, 2, 3, 7, 8, 9, 257, 4099, 30'001}) {
      expect_sound_sums_fit(dtype, uniform_values(dtype, count, 0.01, 1), Outcome::kPass);
      expect_sound_sums_fit(dtype, uniform_values(dtype, count, -1, 1), Outcome::kUndecided);
    }
  }
}

TEST(Kernels, SoundSumsOfConstantDataStayInsideTheHardBound) {
  for (const DType dtype : {kFloat32, kFloat64, kBFloat16}) {
    for (const std::size_t count : {100, 4097, 70'001, 1 << 17}) {
      for (const double value : {0.1, 1.0039, 1.99, -3e-20}) {
        const std::vector<Extended> terms(count, convert(dtype, {value}).re);
        expect_sound_sums_fit(dtype, terms, Outcome::kSuspect);
      }
    }
  }
}

// Each addition loses its whole term, which is the most that rounding can lose.
TEST(Kernels, TheWorstSequentialSumStaysInsideTheHardBoundUpToItsCap) {
  std::vector<Extended> terms(static_cast<std::size_t>(Profile{}.sum_cap), 0x1p-24L);
  terms.front() = 1;
  ASSERT_EQ(sequential<float>(terms), 1);
  EXPECT_EQ(fit_of(1, true_sum(kFloat32, terms), kFloat32), Outcome::kSuspect);
}

TEST(Kernels, AccumulatingInFloat16Fails) {
  for (const auto& terms :
       {std::vector<Extended>(2060, 1), std::vector<Extended>(300, convert(kFloat16, {0.1}).re),
        uniform_values(kFloat16, 6000, 0, 1)}) {
    EXPECT_EQ(fit_of(sum_in_float16(terms), true_sum(kFloat16, terms), kFloat16), Outcome::kFail)
        << terms.size();
  }
}

TEST(Kernels, DroppingTheLastElementFails) {
  // Small integers sum with no rounding, so even one of very many shows.
  for (const auto& terms : {uniform_values(kFloat32, 33, 0.5, 1), uniform_values(kFloat32, 1025, 0.5, 1),
                            std::vector<Extended>(200'001, 1)}) {
    const Extended short_sum = pairwise<float>(Terms(terms).first(terms.size() - 1));
    EXPECT_EQ(fit_of(short_sum, true_sum(kFloat32, terms), kFloat32), Outcome::kFail) << terms.size();
  }
}

TEST(Kernels, ALongSumThatIsOnePercentOffFails) {
  const auto reference =
      expression("sum(broadcast(a, [20000000]), 0)", {vector_of(kFloat32, {0.1})}, kFloat32)
          .elements()
          .front();
  EXPECT_EQ(fit_of(reference.re * 1.01L, reference, kFloat32), Outcome::kFail);
}

// How many of the kernel's float32 results have this fit.
std::size_t count_fits(const std::string& formula, const std::vector<Extended>& arguments,
                       float (*kernel)(float), Outcome outcome) {
  const auto reference = expression(formula, {vector_of(kFloat32, arguments)}, kFloat32).elements();
  std::size_t count = 0;
  for (std::size_t i = 0; i < arguments.size(); ++i)
    count += fit_of(kernel(static_cast<float>(arguments[i])), reference[i], kFloat32) == outcome ? 1 : 0;
  return count;
}

TEST(Kernels, LogOfOnePlusXFailsForLog1p) {
  const std::vector<Extended> small = uniform_values(kFloat32, 1000, 1e-6, 1e-4);
  const auto sound = [](float x) { return std::log1p(x); };
  const auto naive = [](float x) { return std::log(1 + x); };
  EXPECT_EQ(count_fits("log1p(a)", small, sound, Outcome::kPass), 1000U);
  // The rest are those where 1 + x happens to be nearly exact.
  EXPECT_GE(count_fits("log1p(a)", small, naive, Outcome::kFail), 990U);
  // The formula is the specification: written the naive way, it allows the naive kernel.
  EXPECT_EQ(count_fits("log(1 + a)", small, naive, Outcome::kPass), 1000U);
}

template <int kUlps>
float exp_off_by(float x) {
  const auto value = static_cast<float>(std::exp(static_cast<double>(x)));
  return value + kUlps * (std::nextafter(value, HUGE_VALF) - value);
}

TEST(Kernels, ExpPassesAtFourUlpsAndFailsAtSixteen) {
  const std::vector<Extended> arguments = uniform_values(kFloat32, 1000, -60, 80);
  EXPECT_EQ(count_fits("exp(a)", arguments, exp_off_by<-4>, Outcome::kPass), 1000U);
  EXPECT_EQ(count_fits("exp(a)", arguments, exp_off_by<8>, Outcome::kSuspect), 1000U);
  EXPECT_EQ(count_fits("exp(a)", arguments, exp_off_by<16>, Outcome::kFail), 1000U);
}

}  // namespace
}  // namespace ulpfuzz
