// Measures how a finding's error and bound change with one input, which shows how wide the bug is.
#pragma once

#include "engine/triage/investigation.h"

namespace ulpfuzz {

// Measures the first failing target. Returns nothing if the reference is not a float, if scaling changes no
// float input, or if the case is too costly to run dozens of times.
std::optional<ErrorCurve> error_curve(const Failure& failure, const Generator& generator, Executor& executor);

}  // namespace ulpfuzz
