// What a person reads at the end of `fuzz --model`.
#pragma once

#include "engine/results/results.h"

namespace ulpfuzz {

// The results must be of a model.
std::string model_search_text(const Results& results, const std::string& folder);

}  // namespace ulpfuzz
