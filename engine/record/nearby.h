// Cases beside a recorded call that the generator can give, and so can shrink, mutate and save.
#pragma once

#include "engine/record/as_made.h"

namespace ulpfuzz {

// The nearest drawable case with at most `most_elements` in a tensor, with the call's values, layouts and
// derivative as far as they fit. Empty for a call with no formula or of several steps.
std::optional<Trial> nearest_trial(const AsMade& made, const Generator& generator,
                                   std::int64_t most_elements);

// The same arguments and values in the binding's own spelling, which can be saved. Empty where it is too
// large.
std::optional<Trial> respelled(const AsMade& made, const Catalog& catalog);

}  // namespace ulpfuzz
