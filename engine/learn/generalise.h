// Generalises one accepted call into a family of valid calls.
#pragma once

#include "engine/learn/prober.h"

namespace ulpfuzz {

// Varies one thing at a time, then everything at once, and rules out what the library refuses. `siblings` are
// other accepted calls of the API, whose plain arguments are tried too.
void generalise(Candidate& candidate, const std::vector<Candidate>& siblings, Prober& prober);

}  // namespace ulpfuzz
