// Runs a script for `explain`.
#pragma once

#include "engine/results/results.h"
#include "engine/trace/script.h"

namespace ulpfuzz {

// Where observing replaces a compiled or fused call by its steps, the script runs again unobserved, unless
// `may_rerun` is false. Throws EnvironmentError if the script cannot start.
Results explain_script(const UserScript& script, const TargetInfo& target, const Catalog& catalog,
                       std::optional<double> seconds, bool may_rerun);

// The gap of a run that was not made again unobserved.
Unjudged unobserved_run_gap();

}  // namespace ulpfuzz
