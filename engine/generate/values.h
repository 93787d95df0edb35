// The families of values that tensors are filled from. Each aims at a kind of bug, never at an op.
#pragma once

#include <cstdint>

#include "core/cases/random.h"
#include "tolerance/format.h"

namespace ulpfuzz {

enum class Family : std::uint8_t {
  kNormal,
  kSmallIntegers,  // Sums and products of these are exact, so a dropped element shows.
  kUnit,           // Probabilities, and the domains of inverse functions.
  kIntegers,
  kModerate,     // Six decades around 1.
  kTails,        // Where sigmoids saturate and densities underflow.
  kTiny,         // Where f(x) - f(0) cancels.
  kOffset,       // A large mean with a small variance.
  kExactPoints,  // At and beside kinks, poles and the edges of domains.
  kThresholds,   // Where an intermediate overflows or underflows and the result does not.
  kBand,         // One magnitude, anywhere in the range.
  kWholeRange,
  kSpecial,  // NaN, infinities, zeros and the format's limits; an integer type's limits.
};
inline constexpr int kFamilyCount = 13;

// One value for `dtype`, or for one of its parts, not yet rounded. `traits` is a copy of one stream
// for a whole tensor, and decides what its elements share; `own` is the element's.
Extended draw_value(Family family, DType dtype, Random traits, Random& own);

}  // namespace ulpfuzz
