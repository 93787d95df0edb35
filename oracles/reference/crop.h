// Crops a formula to one box of its result. The cropped formula is an ordinary graph over boxes of the
// sources, so a tile or a single element is computed by the same steps as a whole array.
#pragma once

#include <optional>
#include <vector>

#include "core/program/box.h"
#include "core/program/tensor.h"
#include "core/spec/graph.h"

namespace ulpfuzz {

// The part of a graph to compute.
struct Subgraph {
  const Graph& graph;
  // The roots have one shape.
  std::vector<NodeId> roots;
  // Takes only the first operand of each `either`, which leaves out the accepted formulas of traced steps.
  bool is_plain = false;
  // For each node, whether the caller has its values already. It is empty if the caller has none.
  std::vector<bool> is_given;

  [[nodiscard]] bool is_source(int node) const {
    const Primitive primitive = graph[{node}].primitive;
    return primitive == Primitive::kInput || primitive == Primitive::kObserved ||
           (!is_given.empty() && is_given[node]);
  }
};

// For each node, the box that must be computed, or nothing if the node is not needed.
using Demands = std::vector<std::optional<Box>>;
Demands demands_of(const Subgraph& part, const Box& box);

struct Crop {
  Graph graph;
  std::vector<NodeId> roots;
  // A source node of `graph` is numbered by its place here, which names a node of the whole graph. A given
  // node becomes an input.
  std::vector<std::pair<NodeId, Box>> sources;
};

Crop crop(const Subgraph& part, const Box& box);

Tensor cropped(const Tensor& tensor, const Box& box);

}  // namespace ulpfuzz
