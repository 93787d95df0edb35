// Cases of a user's kernel in which the sizes are large together and the values vary. The search stretches
// one or two sizes at a time and fills its largest tensors with one value, so it draws none.
#pragma once

#include "engine/generate/trial.h"

namespace ulpfuzz {

// Past two of the largest tiles that kernels usually have.
inline constexpr std::int64_t kLargeExtent = 256;

// With these choices, in contiguous tensors of ordinary values. Its reference is sampled where that is
// costly.
std::optional<Trial> with_varied_values(const Generator& generator, const Binding& binding, Choices choices);

struct LargeCases {
  std::vector<Trial> trials;
  // The sizes that could be large, and are in none.
  std::vector<std::string> left_small;
};

// As few as have each of the free sizes of `small` past kLargeExtent, in the same dtype and with the same
// options.
LargeCases large_cases(const Generator& generator, const Trial& small);

}  // namespace ulpfuzz
