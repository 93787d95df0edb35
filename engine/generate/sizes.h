// Chooses the sizes of a fresh case, which its description has drawn small.
#pragma once

#include <functional>

#include "engine/generate/generator.h"

namespace ulpfuzz {

// Makes one size long, or two middling, and cuts the others until their product is within `budget`. The
// first is at least `least`, if that fits.
void stretch(Choices& choices, Length length, std::int64_t least, std::int64_t budget, Random& random);

// Gives every size a value that models use, or one beside the edge of a block, since kernels choose their
// tiles and their algorithms by several sizes together. `largest_input` returns the elements of the largest
// tensor.
void set_real_sizes(Choices& choices, std::int64_t most_elements,
                    const std::function<std::int64_t(const Choices&)>& largest_input, Random& random);

}  // namespace ulpfuzz
