// Chooses how a result is cut into tiles. A cost is counted in steps on one element, of about two
// nanoseconds, and never read from a clock, so the same case is always cut the same way.
#pragma once

#include "oracles/reference/crop.h"

namespace ulpfuzz::tiles {

// A thread's tiles take about this much, unless no smaller tile exists.
inline constexpr double kUsualBytes = 64 << 20;

struct Plan {
  Shape whole;
  // A tile at the end of an axis may be shorter.
  Shape tile;
  // What one tile takes at its peak.
  double bytes = 0;
  // What all the tiles cost together.
  double cost = 0;

  [[nodiscard]] std::int64_t count() const;
  [[nodiscard]] Box box(std::int64_t which) const;
};

Plan plan_for(const Subgraph& part);

// Returns a node that is better computed once and kept, if one takes at most `room` bytes: one that
// many tiles would each compute, or one that stands between the result and arrays too large for a tile.
std::optional<NodeId> node_to_keep(const Subgraph& part, const Plan& plan, double room);

// The bytes that a node takes when it is kept.
double bytes_of(const Node& node);

}  // namespace ulpfuzz::tiles
