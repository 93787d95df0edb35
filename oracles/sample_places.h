// Chooses the elements of a large output that are worth the reference's time.
#pragma once

#include "core/program/tensor.h"

namespace ulpfuzz {

inline constexpr std::size_t kMostSamples = 2048;

// Returns distinct row-major positions below `count`, the most telling first: where the targets' `results`
// differ most, their extreme values, the two ends (vector code has its tails there), and then random places.
std::vector<std::int64_t> sample_places(std::int64_t count, const std::vector<const Tensor*>& results);

}  // namespace ulpfuzz
