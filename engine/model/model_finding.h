// The steps that every finding in a model takes: a simpler input, a signature, and a reproducer that fails.
#pragma once

#include "engine/model/session.h"

namespace ulpfuzz::model {

// Returns an input with more zeros and fewer digits for which `still_fails` holds, after at most `tries`.
Input simplified(Input input, int tries, const std::function<bool(const Input&)>& still_fails);

// Gives a finding with only its signature and id. `cause` is text that is equal for one cause in every run.
Finding finding_for(std::string op, OracleName oracle, Symptom symptom, const std::string& cause);

// Adds the trigger and the reproducer, and tries the reproducer in a fresh process of the target. Returns
// whether it failed there as the finding says.
bool add_reproducer(Finding& finding, Session& session, std::size_t target, const Trial& trial,
                    const Check& check);

inline bool is_gradient_place(const std::string& place) { return place.starts_with("gradients["); }

}  // namespace ulpfuzz::model
