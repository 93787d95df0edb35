// Finds the entries of a known-findings file that do not do what their writer meant.
#pragma once

#include "engine/results/results.h"

namespace ulpfuzz {

// Returns a warning for each applied entry whose op, library, device or mode does not exist, with the nearest
// name, and for each whose ceiling would have admitted any result.
std::vector<std::string> known_warnings(const Results& results,
                                        const std::vector<std::filesystem::path>& descriptions);

}  // namespace ulpfuzz
