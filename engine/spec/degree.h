// How a formula scales with its inputs.
#pragma once

#include <optional>

#include "engine/spec/graph.h"

namespace ulpfuzz {

// The d for which scaling every float input by c scales `root` by c^d. Empty where there is none.
std::optional<double> degree_of(const Graph& graph, NodeId root);

}  // namespace ulpfuzz
