// Calls that are valid but for one argument. A library may refuse or accept one, but must survive it.
#pragma once

#include "engine/generate/plan.h"
#include "engine/generate/trial.h"

namespace ulpfuzz {

inline const std::string kMissChoice = "@miss";

// Reads the choices of a near miss, if the draft is planned as one.
void add_near_miss(Draft& draft);

// Spoils the trial's call, and says how in `trial.spoiled`. False where that fault does not fit that
// argument.
bool apply_near_miss(Trial& trial);

}  // namespace ulpfuzz
