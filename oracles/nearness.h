// Measures how far apart two results are on the scale of their values, for use where there is no bound.
#pragma once

#include <vector>

#include "core/program/tensor.h"

namespace ulpfuzz {

enum class Closeness : std::uint8_t {
  // The values agree in two thirds of the dtype's digits.
  kNear,
  kApart,
  // The values differ by over an eighth, or in class. Rounding cannot do that to a well-conditioned result.
  kGross,
};

inline constexpr Extended kGrossShare = 0.125L;

// The difference is relative to the larger of `expected` and `scale`, so that an element that has cancelled
// is not measured against its own tiny size.
Closeness closeness(Number observed, Number expected, Extended scale, DType dtype);
// Whether the tensors have equal shapes and dtypes, and every pair of elements is near.
bool are_near(const std::vector<Tensor>& a, const std::vector<Tensor>& b);

// Returns the size that `share` of the ordinary, nonzero `sizes` stay under, or 0 if there are none.
Extended quantile_of(std::vector<Extended> sizes, double share, DType dtype);
// Returns that quantile for evenly spread elements of a tensor.
Extended quantile_of(const Tensor& tensor, double share);
// This quantile gives a result its scale, so that a few outliers, such as masks, do not set the scale.
inline constexpr double kScaleShare = 0.9;
// This many elements are enough to estimate a quantile.
inline constexpr std::int64_t kMostSized = 1024;

}  // namespace ulpfuzz
