// Adds the verdicts on a script's compiled calls to its results.
#pragma once

#include "engine/results/results.h"
#include "engine/trace/compiled_calls.h"
#include "engine/trace/script.h"

namespace ulpfuzz {

// States a verdict as `judge` does. `reference` is what the text calls the other side.
CallVerdict compiled_line(const CompiledVerdict& verdict, const std::string& reference);

// For `judge`, whose results have one target. Calls with one line and one verdict are counted together.
void add_compiled_calls(Results& results, const std::vector<CompiledCall>& calls, const UserScript& script);

// The compiled calls of the script's run on each side of a `diff`. A side that was not run has none.
struct CompiledSides {
  std::optional<std::vector<CompiledCall>> before;
  std::optional<std::vector<CompiledCall>> after;
};

// For `diff`. A call that fails on NEW is a regression unless the same line fails on OLD too.
void add_compiled_sides(Results& results, const CompiledSides& sides, const UserScript& script);

}  // namespace ulpfuzz
