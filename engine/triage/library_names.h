// Names an op and writes its call as the library's own users would.
#pragma once

#include <string>

#include "engine/triage/signature.h"

namespace ulpfuzz {

// Returns the name that starts the ids of a failure, such as "narrow_copy" for the op `narrow_to`. It depends
// only on the op and the trigger, and not on the API that failed. It is empty where the op keeps its own
// name: one of its APIs has that name, or the op is the user's, or it stands for several unlike functions.
std::string library_name_of(const TestCase& test, const std::optional<Trigger>& trigger);

// Returns the first step's call as one Python expression, such as "torch.logit(x, eps=0.125)", without the
// derivatives and twins around it. It is empty if the program calls the API under another name.
std::string library_call_of(const TestCase& test);

// Whether that call shows the op's argument of this name. It lacks those that only the harness gets, such as
// a count of steps.
bool is_in_library_call(const Binding& binding, const std::string& argument);

}  // namespace ulpfuzz
