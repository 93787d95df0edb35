// How a finding's error and its bound change with an input, which shows how wide the fault is.
#pragma once

#include "engine/triage/investigation.h"

namespace ulpfuzz {

// On the first failing target. Empty for a fault with no true float value, with no float input that scaling
// changes, or whose case is too dear to run dozens of times.
std::optional<ErrorCurve> error_curve(const Failure& failure, const Generator& generator, Examiner& examiner);

}  // namespace ulpfuzz
