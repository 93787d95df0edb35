using Deadline = std::chrono::steady_clock::time_point;

// Judges each call of a script on one target, on the inputs and with the result that it had.
#pragma once

#include "engine/app/recorded_calls.h"
#include "engine/record/script.h"

namespace ulpfuzz {

// The workbench has one target, which is started, and must outlive the report's findings. Calls that are left
// at the deadline, or at a signal, are gaps.
Report judge_run(const Workbench& workbench, const UserScript& script, const ScriptRun& run,
                 Deadline deadline);

}  // namespace ulpfuzz
