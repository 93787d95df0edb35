// Prints how a run ended, and what it left unjudged.
#pragma once

#include "engine/results/outcome.h"

namespace ulpfuzz {

// Returns one sentence for the verdict line of an incomplete run.
std::string incomplete_text(const Results& results, const Gate& gate);
// Returns a table of the gaps, or nothing if there are none.
std::string gaps_text(const Results& results, const Gate& gate);
// Returns the table of gaps, and a last line with the outcome.
std::string outcome_text(const Results& results, const Gate& gate);

}  // namespace ulpfuzz
