// Which elements of a large output are worth the reference's time.
#pragma once

#include "engine/call/tensor.h"

namespace ulpfuzz {

inline constexpr std::size_t kMostSamples = 2048;

// Row-major positions among `count`, each once, from the most telling on: where the targets' `results`
// differ most, their extreme values, the ends, where vector code has its tails, and then anywhere.
std::vector<std::int64_t> sample_places(std::int64_t count, const std::vector<const Tensor*>& results);

}  // namespace ulpfuzz
