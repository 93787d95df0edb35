// Derivatives and twins need the op's call as a function. This writes such functions in Python, from the
// dialect's templates, and the worker and the reproducer then run the same text.
#pragma once

#include "engine/generate/trial.h"

namespace ulpfuzz {

// Turns the trial's plain call and formula into those of its derivatives and twin, with the main output
// alone. False where they do not fit the case or its binding.
bool apply_plan(Trial& trial, const Catalog& catalog);

}  // namespace ulpfuzz
