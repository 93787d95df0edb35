// Drives one margin to 0 along its gradient, inside the inputs' ranges.
#pragma once

#include "engine/model/input_space.h"

namespace ulpfuzz::model {

// Another token for one element, and by how much the gradient says that it would lower the margin.
struct Swap {
  std::size_t slot = 0;
  std::size_t flat = 0;
  double value = 0;
  double gain = 0;
};

struct Reading {
  // This is empty where the run did not reach the boundary's op, or did not return.
  std::optional<double> margin;
  // The margin's gradient, with one list for each slot. A slot that has none has an empty list.
  std::vector<Values> slopes;
  std::vector<Swap> swaps;
  // The search has no more use for this descent, as when the input has failed or the time has ended.
  bool ends_descent = false;
};

using Measure = std::function<Reading(const Input&)>;

// No one method serves every margin. Newton's lands on an exact zero, signs reach the corners where overflow
// lies whatever the gradient's scale, and curvature gets through the narrow valleys of a norm or an angle.
enum class Method : std::uint8_t { kNewton, kSigns, kCurvature };
inline constexpr std::size_t kMethodCount = 3;

struct Descent {
  // The input with the least margin that was seen.
  Input input;
  std::optional<double> margin;
  bool had_slope = false;
  // The margin fell so far that probably only rounding, or a small epsilon, keeps it above 0.
  bool is_nearly_there = false;
};

// It ends at the boundary, or after `patience` measures in a row that bring it no nearer.
Descent descend(Input start, Method method, int patience, const Measure& measure, Random& random);

}  // namespace ulpfuzz::model
