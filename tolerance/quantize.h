// Rounds a bounded value to a grid so coarse that the rounding is part of the result, and no error.
#pragma once

#include "tolerance/bounded.h"

namespace ulpfuzz {

// Says what a value that is exactly halfway between two points of the grid becomes.
enum class Ties : std::uint8_t { kToEven, kEither };

// The grid of an integer format is its range, which saturates.
inline Extended nearest_on(const ValueSet& grid, Extended value) {
  return grid.digits > 0 ? round_to(grid, value) : std::clamp(std::rint(value) + 0, grid.lowest, grid.max);
}

// The result is exact unless the error of `x` reaches a tie. It is then the middle of the two neighbours,
// with a bound that admits those two and no other point.
template <class Real>
Bounded<Real> quantized(const Bounded<Real>& x, const ValueSet& grid, Ties ties,
                        const StepArithmetic& precision) {
  const Extended value = x.number().re;
  // This is far under the spacing of any input's format, so it moves only a value that is on a tie.
  const Extended nudge = ties == Ties::kEither && std::isfinite(value) ? 0x1p-60L * std::fabs(value) : 0;
  const Extended low = nearest_on(grid, value - x.error.hard - nudge);
  const Extended high = nearest_on(grid, value + x.error.hard + nudge);
  Bounded<Real> y{Real(low), 0, {}, static_cast<Flags>(inherited(x, precision) & ~kRounded)};
  const bool has_nan_code = grid.overflow != Overflow::kSaturate || grid.digits > 2;
  // Libraries disagree on a scale that is not positive.
  const bool is_undefined =
      (x.is_nan() && !has_nan_code) || (grid.signs == Signs::kPositive && value - x.error.hard <= 0);
  const bool is_certain = low == high || (std::isnan(low) && std::isnan(high) && x.size() >= x.error.hard);
  if (is_undefined || (!is_certain && !x.is_nan() && !std::isfinite(high - low))) y.flags |= kUnspecified;
  if (is_certain || !std::isfinite(high - low)) return y;
  y.re = Real((low + high) / 2);
  y.error = both((high - low) / 2);
  return y;
}

}  // namespace ulpfuzz
