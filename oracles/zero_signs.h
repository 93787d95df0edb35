// The sign of a zero is judged only where IEEE 754 or C's Annex F gives it.
#pragma once

#include "core/spec/graph.h"

namespace ulpfuzz {

// Whether the formula only moves elements, or is one elementwise operation whose standard says which zero it
// returns. A sum, a maximum or a longer formula may give either zero, by the order of its steps.
bool specifies_zero_signs(const Graph& graph, NodeId root);

}  // namespace ulpfuzz
