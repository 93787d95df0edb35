// The reproducers of a kernel's findings as tests, which its author can commit.
#pragma once

#include "engine/results/results.h"

namespace ulpfuzz {

// Returns nothing if no finding is above suspect.
std::string pytest_file(const Results& results);

}  // namespace ulpfuzz
