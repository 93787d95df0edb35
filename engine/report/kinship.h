// Which findings most likely show the cause of another, in a sibling op or by another symptom. Each stays a
// finding of its own for gates, and lists show it under the other.
#pragma once

#include <map>
#include <vector>

#include "engine/triage/finding.h"

namespace ulpfuzz {

// For each finding that repeats a cause, the one that stands for it: the most urgent, then the one that
// runs the fewest operators, and then the first by id.
using Repeats = std::map<const Finding*, const Finding*>;
Repeats repeats_among(const std::vector<Finding>& findings);

}  // namespace ulpfuzz
