// Learns thresholds from the binary. Where one operand of a comparison is a size, a product of sizes, an
// option or a scalar of the case, the other operand is a value at which the code does something else.
#pragma once

#include <vector>

#include "core/program/feature.h"
#include "engine/generate/variants.h"

namespace ulpfuzz {

// New values for some of a case's choices, which put it at a threshold or just across it.
struct Crossing {
  std::map<std::string, std::int64_t> values;
  std::map<std::string, double> scalars;

  auto operator<=>(const Crossing&) const = default;
};

// The likeliest crossings come first. The list is empty where neither operand matches a choice.
std::vector<Crossing> crossings_of(const Case& drawn, const Compared& compared);

// Applies the crossing, and leaves the tensors to be drawn again. Other sizes are lowered if the case would
// be long.
Choices crossed(const Structure& structure, const Crossing& crossing);

}  // namespace ulpfuzz
