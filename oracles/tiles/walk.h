// Evaluates a formula tile by tile, on several threads, in memory that does not grow with its intermediates.
#pragma once

#include <functional>

#include "oracles/reference/crop.h"
#include "oracles/tiles/step.h"

namespace ulpfuzz::tiles {

// No tile takes more than this, even where a step such as a sort needs a whole axis.
inline constexpr double kMostTileBytes = 0x1p31;
// A walk costs at most this many steps, which is about ten minutes on one core.
inline constexpr double kMostCost = 3e11;

// What is computed for each step.
struct Lane {
  Tile (*compute)(const Step& step);
  // A sum that is too long for a tile is the sum of parts, which is then finished.
  Tile (*part_of_sum)(const Step& step, std::int64_t terms);
  void (*finish_sum)(Tile& sum, const Step& step, std::int64_t terms);
};

// Gives each element its value and its errors.
extern const Lane kWithErrors;
// Gives each element what the baseline computes. See oracles/tiles/simulation.h.
extern const Lane kSimulated;

struct Walk {
  Subgraph part;
  const std::vector<SharedTensor>& inputs;
  const ErrorModel& model;
  const Lane& lane = kWithErrors;
  double most_cost = kMostCost;
};

// Whether every node that the roots need is real, and none reads an observed output.
bool can_walk(const Subgraph& part);

// Takes a tile's number and box, and a tile of each root. It runs on several threads at once.
using Visitor = std::function<void(std::int64_t which, const Box& box, const std::vector<Tile>& roots)>;

// The roots must have elements. Returns the cost. Throws TooCostly.
double for_each_tile(const Walk& walk, const Visitor& visit);

}  // namespace ulpfuzz::tiles
