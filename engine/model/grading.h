// Grades a user's tests: plants one fault at a time in the model, and sees whether the tests notice.
#pragma once

#include "engine/model/session.h"

namespace ulpfuzz::model {

// `command` is a line for the shell, which exits 0 if the tests pass. Each module in which a fault survives
// gets a finding. The model must be a module.
void grade_tests(Session& session, const std::string& command, std::int64_t most_mutants);

}  // namespace ulpfuzz::model
