// What `judge` and `diff` left open of a script.
#pragma once

#include "engine/record/recording.h"
#include "engine/report/outcome.h"

namespace ulpfuzz {

// Empty where the script ran to its end and succeeded.
std::optional<Unjudged> ending_gap(const Recording& recording);

// Adds the report's calls that nothing decided, and what was passed over. Once.
void add_script_gaps(Report& report);

}  // namespace ulpfuzz
