// Takes the steps out of a failing chain that its failure does not need.
#pragma once

#include <functional>

#include "engine/search/examiner.h"

namespace ulpfuzz {

// Most chains fail because one step does, and come back as that step alone, on what the steps before gave it.
// The symptom may change on the way. Empty where nothing shorter fails.
std::optional<std::pair<Trial, Exam>> shorten_chain(const Trial& chain, const Generator& generator,
                                                    const std::function<Exam(const Trial&)>& examine);

}  // namespace ulpfuzz
