// A lookalike is a case that the generator can draw, and so shrink, and that is as near as possible to a
// given call.
#pragma once

#include "engine/generate/generator.h"
#include "engine/trace/as_made.h"

namespace ulpfuzz {

// Returns a short lookalike and then a long one. Either may be missing.
std::vector<TestCase> lookalikes_of(const AsMade& made, const Generator& generator);
// A saved case has arguments but no choices. It has lookalikes only if it is one call or a call's gradient.
std::vector<TestCase> lookalikes_of(const TestCase& saved, const Generator& generator);

}  // namespace ulpfuzz
