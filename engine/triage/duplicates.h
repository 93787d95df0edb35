// Decides which findings have one cause.
#pragma once

#include <map>
#include <vector>
#include "engine/triage/finding.h"

namespace ulpfuzz {

// Whether `later` is another sighting of the bug that `earlier` describes, and so must join it. Triage and
// the merging of runs both ask this. They compare the targets themselves.
bool same_cause(const Finding& earlier, const Finding& later);

// Maps a finding to a more urgent one that most likely has the same root cause, in another op or under
// another symptom. Such a duplicate keeps its own id and reproducer, and is listed under the other.
using Duplicates = std::map<const Finding*, const Finding*>;
Duplicates duplicates_among(const std::vector<Finding>& findings);

// Returns `id`, with a number after it if `taken` has it already, and adds the result to `taken`.
std::string claim_id(const std::string& id, std::set<std::string>& taken);

}  // namespace ulpfuzz
