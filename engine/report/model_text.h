// Puts what was found about a whole model into words and into JSON.
#pragma once

#include "engine/results/outcome.h"
#include "engine/trace/bounded_json.h"

namespace ulpfuzz {

// The output of `explain`. `folder` is empty if none was written.
std::string explanation_text(const Results& results, const Gate& gate, const std::string& folder);
OrderedJson explanation_json(const Explanation& explanation);

// The lines that `diff` prints about the script's two runs.
std::string runs_text(const RunComparison& runs);
OrderedJson runs_json(const RunComparison& runs);

}  // namespace ulpfuzz
