// Test cases for a user's kernel in which every size is large and the values are varied. The search draws
// such cases only by chance.
#pragma once

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// A size past this spans more than two of the largest tiles that kernels usually have.
inline constexpr std::int64_t kLargeExtent = 256;
// An autotuner has other tiles and algorithms for sizes past this.
inline constexpr std::int64_t kRealExtent = 1024;

// Draws the case with contiguous tensors of ordinary values.
std::optional<TestCase> with_varied_values(const Generator& generator, const Binding& binding,
                                           Choices choices);

struct LargeCases {
  std::vector<TestCase> tests;
  // The sizes that could be large, but are not large in any of `tests`.
  std::vector<std::string> left_small;
};

// Returns the fewest cases that take each free size of `small` past `extent`, with its dtype and options.
LargeCases large_cases(const Generator& generator, const TestCase& small, std::int64_t extent);

}  // namespace ulpfuzz
