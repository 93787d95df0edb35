// Finds, among a worker's recent calls, the few that a crash needs.
#pragma once

#include "engine/run/recent.h"
#include "engine/triage/shrinker.h"

namespace ulpfuzz {

// Returns `last` with the shortest and plainest history after which it crashes, or nothing if it survives all
// of `recent`. `crashes` is called at most 150 times, since each call costs a process.
std::optional<TestCase> shrink_history(TestCase last, History recent, const Generator& generator,
                                       const std::function<bool(const TestCase&)>& crashes);

}  // namespace ulpfuzz
