// Compares the values of a script's runs on the two sides of a `diff`.
#pragma once

#include <functional>

#include "engine/results/results.h"
#include "engine/trace/script.h"
#include "engine/trace/value_log.h"

namespace ulpfuzz {

// `nudged` runs the script on the old side again, with each result moved by about that many roundings. It is
// called only while a difference is unexplained.
RunComparison compare_runs(const ValueLog& before, const ValueLog& after,
                           const std::function<ValueLog(int nudge)>& nudged);

// An unexplained difference becomes a regression, unless a recorded call has shown one already.
void add_run_comparison(Results& results, const RunComparison& runs, const UserScript& script);

}  // namespace ulpfuzz
