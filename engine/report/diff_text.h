// What `diff` prints: the verdict, and then what got worse, what got better and what only changed.
#pragma once

#include "engine/results/outcome.h"

namespace ulpfuzz {

// The results must have differences.
std::string diff_text(const Results& results, const Gate& gate, const std::string& folder);

}  // namespace ulpfuzz
