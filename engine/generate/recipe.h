// Draws a tensor from a few numbers. Each value depends on its coordinates and not on the shape.
#pragma once

#include "engine/generate/fill.h"

namespace ulpfuzz {

struct Recipe {
  Family family;
  std::uint64_t seed;
  bool is_constant;
  // The probability that an element is a special value instead.
  double special_chance;
};

// The values before their constraints. A constant recipe gives one element, with no axes. An integer has its
// own dtype, which limits it, even where the request stores a wider one.
Tensor drawn_tensor(const Recipe& recipe, const FillRequest& request);

}  // namespace ulpfuzz
