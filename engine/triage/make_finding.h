// Turns a confirmed failure into a finding, with a reproducer that has been run.
#pragma once

#include "engine/run/executor.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// Ranks and explains the failure. A regression is left to `rank_regression`. Runs nothing.
Finding describe_failure(const Failure& failure, const Policy& policy);

// Adds the trace and the reproducer, and runs the reproducer in the fresh process that confirmed the failure.
// Returns false if the reproducer includes the check and still passes.
bool add_reproducer(Finding& finding, const Failure& failure, Executor& executor, const Dialect& dialect);

}  // namespace ulpfuzz
