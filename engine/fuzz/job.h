// One thread's part in a campaign: it draws, runs, judges and triages a batch at a time.
#pragma once

#include <deque>

#include "engine/fuzz/search.h"

namespace ulpfuzz {

// Returns once the time, the calls or the sources have run out. Throws Interrupted. `job` counts from 0.
void run_job(std::deque<Search>& searches, const RunClock& clock, int job, std::uint64_t seed);

}  // namespace ulpfuzz
