// The shape of each primitive's result.
#pragma once

#include "core/spec/graph.h"

namespace ulpfuzz {

// For a node whose operands and attributes are set. Throws SpecError where they do not fit.
Shape result_shape(const Graph& graph, const Node& node);

// The shape that all of a node's operands broadcast to.
Shape common_shape(const Graph& graph, const Node& node);

// Throws SpecError for a negative size, or for sizes whose strides would overflow.
void require_valid(const Shape& shape);

}  // namespace ulpfuzz
