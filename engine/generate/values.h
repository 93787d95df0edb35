// The families of values that tensors are filled from. Each aims at a kind of bug, never at an op.
#pragma once

#include <cstdint>
#include <span>

#include "core/cases/random.h"
#include "tolerance/format.h"

namespace ulpfuzz {

// Stored corpora hold these numbers, so a new family goes last.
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
  kSpecial,        // NaN, infinities, zeros and the format's limits; an integer type's limits.
  kDominantTerm,   // Small values with rare ones far larger, so that one lost term of a long sum shows.
  kPositionCoded,  // Small integers that count along every axis, so that a swapped or repeated tile shows.
};
inline constexpr int kFamilyCount = 15;

// An element's position is the sum of its coordinates, each times the weight of its axis. Axes are counted
// from the last, so that a change of rank keeps the positions.
std::int64_t position_weight(std::size_t axis_from_end);

// Decides the value at every position of a tensor, or of one of its parts.
struct Distribution {
  Family family;
  DType dtype;
  // Decides what the elements share, such as their scale.
  Random traits;
  // With its position, this seeds each element's own draws.
  std::uint64_t seed;
};

// The values at `positions`, not yet rounded to the dtype. Doubles lose the last digits of a large int64.
void draw_values(const Distribution& from, std::span<const std::int64_t> positions, std::span<double> values);
void draw_values(const Distribution& from, std::span<const std::int64_t> positions,
                 std::span<Extended> values);

// One value for `dtype`, or for one of its parts, not yet rounded. `traits` is a copy of one stream
// for a whole tensor, and decides what its elements share; `own` is the element's.
Extended draw_value(Family family, DType dtype, Random traits, Random& own);

}  // namespace ulpfuzz
