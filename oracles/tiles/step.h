// The steps of a formula on tiles. Each follows the rule of the same step in oracles/reference/, for values
// that are ordinary, and leaves the error unknown for any other.
#pragma once

#include "oracles/tiles/tile.h"
#include "tolerance/baseline.h"

namespace ulpfuzz::tiles {

// What the errors in tiles stand for.
struct ErrorModel {
  const Profile& profile;
  Baseline baseline;
  Extended Error::*tier = &Error::tight;

  [[nodiscard]] double of(const Error& error) const { return static_cast<double>(error.*tier); }
};

struct Step {
  const Graph& graph;
  const Node& node;
  const std::vector<Tile>& operands;
  const ErrorModel& model;

  // What the result inherits from all the operands.
  [[nodiscard]] Traits traits() const;
  // The arithmetic of the baseline, which differs from the bound's where it does not accumulate narrowly.
  [[nodiscard]] StepArithmetic baseline_arithmetic() const;
  // The narrow format in which the baseline stores this step's result, or null.
  [[nodiscard]] const Format* storage() const;
  // Whether the step's arithmetic is exact on integers up to this size. Throws TooCostly if an integer result
  // is too large for a double.
  [[nodiscard]] bool holds_integers(double size) const;
};

// The error that a step adds to a value v, whose leading power of two is p.
struct Rounding {
  // The bound gains relative |v| + of_power p + least.
  double relative = 0;
  double of_power = 0;
  double least = 0;
  // The variance gains variance_of_power p^2 + least_variance.
  double variance_of_power = 0;
  double least_variance = 0;
  // An integer up to this size, from exact operands, is exact.
  double most_exact = -1;
  // A finite value past this may overflow.
  double max = std::numeric_limits<double>::infinity();

  // Adds the variance of storing the value in `format`.
  void store_in(const Format& format);
};

// Returns the error of `count` roundings in the step's accumulator, and of storing the result.
Rounding rounding_of(const Step& step, int count);
Rounding rounding_of_function(const Step& step);
// Adds a step's own error to results that carry their operands' errors. Returns whether one may overflow.
bool round_off(const Rounding& rounding, int count, Results results);
// Records that a tile holds the step's rounded results.
void set_rounded(Tile& tile, const Step& step, bool may_overflow);
// Records that a tile holds the step's results, which are exact integers.
void set_whole(Tile& tile, const Step& step);

// The step's node must not be an input.
Tile compute(const Step& step);

// These serve `compute`, each for its own primitives.
std::optional<Tile> elementwise(const Step& step);
bool is_library_function(Primitive primitive);
std::optional<Tile> library_function(const Step& step);
Tile converted(const Step& step);
Tile summed(const Step& step);
Tile maximum_along(const Step& step);
Tile running_sum(const Step& step);
Tile sum_of_products(const Step& step);
// The index must be exact.
Tile scattered(const Step& step);

// A sum of `terms` terms can be taken in parts. The parts' three arrays are added, and then finished.
Tile part_of_sum(const Step& step, std::int64_t terms);
void finish_long_sum(Tile& sum, const Step& step, std::int64_t terms);
// Adds the errors that depend on the totals themselves.
void finish_sum(Tile& sum, const Step& step, SumVariance variance, std::int64_t terms);

}  // namespace ulpfuzz::tiles
