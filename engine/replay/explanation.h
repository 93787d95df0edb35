// Finds where a run's error and its first value that is not finite come from. docs/models.md has the method.
#pragma once

#include <span>

#include "engine/results/model_results.h"
#include "engine/trace/explained_steps.h"

namespace ulpfuzz {

// This function is pure.
Explanation explain_steps(std::span<const ExplainedStep> steps);

}  // namespace ulpfuzz
