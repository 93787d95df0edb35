// From one accepted call to all that are like it.
#pragma once

#include "engine/learn/lab.h"
#include "engine/learn/survey.h"

namespace ulpfuzz {

// Varies one thing at a time, then everything at once, and narrows what is refused. `siblings` are other
// accepted calls of the API, whose words and numbers are tried too.
void generalise(Sketch& sketch, const Surveyed& api, const std::vector<Sketch>& siblings, Lab& lab);

}  // namespace ulpfuzz
