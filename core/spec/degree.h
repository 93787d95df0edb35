// How a formula scales with its inputs.
#pragma once

#include <optional>

#include "core/spec/graph.h"

namespace ulpfuzz {

// Returns the d for which scaling every float input by c scales `root` by c^d, if such a d exists.
std::optional<double> degree_of(const Graph& graph, NodeId root);

}  // namespace ulpfuzz
