// Test cases for a user's kernel that have several large sizes and varied values. The search never draws
// these, because it stretches one or two sizes at a time and fills its largest tensors with one value.
#pragma once

#include "engine/generate/prepare.h"

namespace ulpfuzz {

// A size past this spans more than two of the largest tiles that kernels usually have.
inline constexpr std::int64_t kLargeExtent = 256;

// Draws the case with contiguous tensors of ordinary values. Its reference is sampled if it is costly.
std::optional<TestCase> with_varied_values(const Generator& generator, const Binding& binding,
                                           Choices choices);

struct LargeCases {
  std::vector<TestCase> tests;
  // The sizes that could be large, but are not large in any of `tests`.
  std::vector<std::string> left_small;
};

// Returns the fewest cases that take each free size of `small` past kLargeExtent, with its dtype and options.
LargeCases large_cases(const Generator& generator, const TestCase& small);

}  // namespace ulpfuzz
