// The screen on the host: each step runs over a whole block, so that the compiler can use vectors.
#pragma once

#include <span>
#include <vector>

#include "cuda/screen.h"

namespace ulpfuzz::screen {

// Fills `inputs` with consecutive floats, starting at place `first`.
void fill(std::uint32_t first, std::span<float> inputs);

// Returns the worst input of each block, and adds every error to the histogram.
std::vector<Worst> screen_blocks(const Program& program, std::span<const float> inputs, const float* observed,
                                 std::span<std::int64_t, kBins> histogram);

}  // namespace ulpfuzz::screen
