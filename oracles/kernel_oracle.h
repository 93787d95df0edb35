// Decides whether a user's kernel left what its reference leaves, with no formula. docs/check.md has the
// rules.
#pragma once

#include "oracles/compiled_oracle.h"

namespace ulpfuzz {

// Says which values that are not finite were put among the inputs on purpose. Sound kernels spread those in
// many ways, so such a call shows only whether the kernel swallows them.
enum class Planted : std::uint8_t { kNothing, kNan, kInfinity };

// Returns a verdict for each place that either side left. The comparison's `compiled` side is the kernel, and
// both sides have returned. An integer's spread is how far a replay moved it. This function is pure.
std::vector<CompiledVerdict> judge_kernel(Comparison comparison, Planted planted = Planted::kNothing);

}  // namespace ulpfuzz
