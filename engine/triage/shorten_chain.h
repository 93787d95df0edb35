// Takes the steps out of a failing chain that its failure does not need.
#pragma once

#include <functional>

#include "engine/run/executor.h"

namespace ulpfuzz {

// Most chains fail because one step does, and shorten to that step alone, on the values that the earlier
// steps gave it. The symptom may change on the way. Returns nothing if no shorter chain fails.
std::optional<std::pair<TestCase, Evaluation>> shorten_chain(
    const TestCase& chain, const Generator& generator,
    const std::function<Evaluation(const TestCase&)>& execute);

}  // namespace ulpfuzz
