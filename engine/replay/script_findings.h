// Findings that only the script itself reproduces, since no single call shows them.
#pragma once

#include "engine/results/results.h"
#include "engine/trace/script.h"
#include "engine/triage/failure.h"

namespace ulpfuzz {

// Describes a tensor that misses the formula which `call` states, such as an optimizer's update.
Finding formula_finding(const Failure& failure, const Policy& policy, const RecordedCall& call);

// Starts a finding at a place in a model. It lacks its behaviour and its targets.
Finding place_finding(const ModelPlace& place, OracleName oracle, Symptom symptom);

// Returns the id of the finding, which may be an earlier one. `command` is the one that fails the script.
std::string add_script_finding(Results& results, Finding finding, const UserScript& script,
                               std::string_view command = "judge");

// The call as Python, with the dtype and shape of each tensor and none of its values.
std::string call_without_values(const Program& program, std::string_view dtype_prefix);

// Makes the script the reproducer of each finding, so that no saved file holds a model's weights or inputs.
void withhold_values(Results& results, const UserScript& script);

// Gives each finding the modules of the calls that show it.
void add_modules(Results& results);

}  // namespace ulpfuzz
