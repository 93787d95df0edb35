// What `diff` prints: the verdict, and then what got worse, what got better and what only changed.
#pragma once

#include "engine/report/outcome.h"

namespace ulpfuzz {

// The report has differences.
std::string diff_text(const Report& report, const Gate& gate, const std::string& folder);

}  // namespace ulpfuzz
