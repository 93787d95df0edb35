#include "tolerance/tensor_core.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace ulpfuzz {
namespace {

// tests/tolerance/tensor_core_recordings_test.cc holds each row to results that its GPU gave.
constexpr auto kTensorCores = [] {
  using enum UnitInput;
  // clang-format off
  return std::to_array<TensorCore>({
    // gpu capability input  block aligned sum
    {"V100", 70,  kFloat16,  4,    23},
    {"A100", 80,  kFloat16,  8,    24},
    {"A100", 80,  kBFloat16, 8,    24},
    {"A100", 80,  kTf32,     4,    24},
    {"Ada",  89,  kFloat16,  8,    24},
    {"Ada",  89,  kBFloat16, 8,    24},
    {"Ada",  89,  kTf32,     4,    24},
    {"Ada",  89,  kFloat8,   16,   13,     13},
    {"H100", 90,  kFloat16,  16,   25},
    {"H100", 90,  kBFloat16, 16,   25},
    {"H100", 90,  kTf32,     4,    25},
    {"H100", 90,  kFloat8,   32,   13,     13},
    {"B200", 100, kFloat16,  16,   25},
    {"B200", 100, kBFloat16, 16,   25},
    {"B200", 100, kTf32,     4,    25},
    {"B200", 100, kFloat8,   32,   25,     23, true},
  });
  // clang-format on
}();

constexpr double kLeastNormalSum = std::numeric_limits<float>::min();

// Returns the power of two that the exponent of `x` stands for.
double exponent_power(double x, double min_normal) {
  constexpr std::uint64_t kExponentBits = std::uint64_t{0x7ff} << 52U;
  return std::max(std::bit_cast<double>(std::bit_cast<std::uint64_t>(x) & kExponentBits), min_normal);
}

double last_place_of(int bits) { return 1 / static_cast<double>(std::int64_t{1} << bits); }

// A double holds each product, and the sum of a block of aligned ones.
double unit_step(const TensorCore& unit, std::span<const double> a, std::span<const double> b,
                 std::array<double, 2> min_normals, double start) {
  double largest = start == 0 ? 0 : exponent_power(start, kLeastNormalSum);
  double plain = start;
  for (std::size_t i = 0; i < a.size(); ++i) {
    plain += a[i] * b[i];
    if (a[i] * b[i] != 0)
      largest =
          std::max(largest, exponent_power(a[i], min_normals[0]) * exponent_power(b[i], min_normals[1]));
  }
  // Products of float32's range cannot be smaller, and the scale below must be finite.
  if (largest < 0x1p-300 || !std::isfinite(plain)) return plain;
  const double quantum = largest * last_place_of(unit.aligned_bits);
  const double scale = 1 / quantum;
  // A conversion to an integer truncates, and is several times as fast as std::trunc.
  auto places = static_cast<std::int64_t>(start * scale);
  for (std::size_t i = 0; i < a.size(); ++i) places += static_cast<std::int64_t>(a[i] * b[i] * scale);
  const double sum = static_cast<double>(places) * quantum;
  const double spacing = exponent_power(sum, kLeastNormalSum) * last_place_of(unit.sum_bits);
  return std::trunc(sum / spacing) * spacing;
}

}  // namespace

std::span<const TensorCore> tensor_cores() { return kTensorCores; }

const TensorCore& tensor_core_of(int capability, UnitInput input) {
  // This is a whole number of every unit's blocks.
  constexpr std::int64_t kTerms = 1024;
  const auto rank = [&](const TensorCore& unit) {
    if (unit.input != input) return 0.0;
    return unit.capability == capability ? HUGE_VAL : relative_error(unit, kTerms);
  };
  return *std::ranges::max_element(kTensorCores, {}, rank);
}

// Each product and the running sum lose less than the last aligned place.
double alignment_loss(const TensorCore& unit, std::int64_t products) {
  return static_cast<double>(std::min<std::int64_t>(products, unit.block) + 1) *
         last_place_of(unit.aligned_bits);
}

// Truncation only shrinks, so neither the largest exponent nor a step's sum exceeds the sum of magnitudes.
double relative_error(const TensorCore& unit, std::int64_t terms) {
  const std::int64_t steps = (terms + unit.block - 1) / unit.block;
  const double of_sum = last_place_of(unit.sum_bits) * (unit.adds_afterwards ? 2 : 1);
  return static_cast<double>(steps) * (alignment_loss(unit, terms) + of_sum);
}

float unit_dot(const TensorCore& unit, std::span<const double> a, std::span<const double> b,
               std::array<double, 2> min_normals, float start) {
  float sum = start;
  for (std::size_t first = 0; first < a.size(); first += unit.block) {
    const std::size_t count = std::min<std::size_t>(unit.block, a.size() - first);
    const auto part = static_cast<float>(unit_step(unit, a.subspan(first, count), b.subspan(first, count),
                                                   min_normals, unit.adds_afterwards ? 0 : sum));
    sum = unit.adds_afterwards ? sum + part : part;
  }
  return sum;
}

}  // namespace ulpfuzz
