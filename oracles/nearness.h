// How far apart two results are on the scale of their values, for where no bound says that.
#pragma once

#include <vector>

#include "engine/call/tensor.h"

namespace ulpfuzz {

enum class Closeness : std::uint8_t {
  // They agree in two thirds of the dtype's digits.
  kNear,
  kApart,
  // They differ by over an eighth, or in class. No sound rounding of a well-conditioned result does that.
  kGross,
};

// On the scale of `expected`, or of `scale` if that is larger, so that a cancelled element is not held to
// itself.
Closeness closeness(Number observed, Number expected, Wide scale, DType dtype);
// Whether they have one form, and every element is near.
bool are_near(const std::vector<Tensor>& a, const std::vector<Tensor>& b);

// The size that this share of the ordinary, nonzero `sizes` stay under. 0 where there are none.
Wide quantile_of(std::vector<Wide> sizes, double share, DType dtype);
// The same for evenly spread elements of a tensor.
Wide quantile_of(const Tensor& tensor, double share);
// The share that gives a result its scale. A few outliers, such as masks, then do not set it.
inline constexpr double kScaleShare = 0.9;
// Enough for a quantile.
inline constexpr std::int64_t kMostSized = 1024;

}  // namespace ulpfuzz
