// Judges each call of a script on one target, on the inputs and with the result that it had.
#pragma once

#include "engine/replay/recorded_calls.h"
#include "engine/trace/script.h"

namespace ulpfuzz {

using Deadline = std::chrono::steady_clock::time_point;

struct JudgingPlan {
  Deadline deadline;
  // Without this, the results of a script that runs a model's modules hold none of its tensors.
  bool keeps_values = false;
};

// The harness must have one started target, and must outlive the findings. Calls that remain at the deadline,
// or after a signal, become gaps.
Results judge_run(const Harness& harness, const UserScript& script, const ScriptRun& run,
                  const JudgingPlan& plan);

// Adds the results of the same script on another target.
void add_script_run(Results& all, Results one);
// Must be called after all targets are added. A target passes a finding if it made the same call from the
// same line and got the right result.
void find_passing_targets(Results& results);

}  // namespace ulpfuzz
