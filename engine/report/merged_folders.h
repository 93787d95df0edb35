// Merges the results of several output folders.
#pragma once

#include "engine/results/results.h"

namespace ulpfuzz {

// Each name is a folder, or a file of its report. Their runs count as one after another. Throws UserError.
Results merged_folders(const std::vector<std::string>& names);

}  // namespace ulpfuzz
