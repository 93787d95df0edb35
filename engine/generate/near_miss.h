// Calls that are valid but for one argument. A library may refuse or accept one, but must survive it.
#pragma once

#include "engine/generate/plan.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

inline const std::string kMissChoice = "@miss";

// Reads the choices of a near miss, if the draft is planned as one.
void add_near_miss(Draft& draft);

// Spoils the program of a near miss, and describes the change in `variation`. Returns false if the drawn
// change does not fit the drawn argument. Leaves any other case alone.
bool apply_near_miss(TestCase& test);

}  // namespace ulpfuzz
