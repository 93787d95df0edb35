// Drawable cases that are close to a recorded call. Unlike that call, they can be shrunk, mutated and saved.
#pragma once

#include "engine/trace/as_made.h"

namespace ulpfuzz {

// The nearest drawable case with at most `most_elements` in a tensor, with the call's values, layouts and
// derivative as far as they fit. Empty for a call with no formula or of several steps.
std::optional<TestCase> nearest_case(const AsMade& made, const Generator& generator,
                                     std::int64_t most_elements);

// The same arguments and values as the binding would pass them, so that the case can be saved. Returns
// nothing if the call is too large.
std::optional<TestCase> respelled(const AsMade& made, const Catalog& catalog);

}  // namespace ulpfuzz
