// Finds, among a worker's recent calls, the few that a crash needs.
#pragma once

#include "engine/search/recent.h"
#include "engine/triage/shrinker.h"

namespace ulpfuzz {

// The trial with the shortest and plainest history after which it `dies`. Empty where it survives all of
// `recent`. It asks at most a hundred and fifty times, since each answer costs a process.
std::optional<Trial> shrink_history(Trial last, History recent, const Generator& generator,
                                    const std::function<bool(const Trial&)>& dies);

}  // namespace ulpfuzz
