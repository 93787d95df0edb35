// Reads an output folder back.
#pragma once

#include <filesystem>

#include "engine/results/results.h"

namespace ulpfuzz {

// Reads report.json, and those files of its findings that are still there. What the report says of a script's
// calls or of a user's kernel is left out. Throws UserError.
Results read_report(const std::filesystem::path& folder);

}  // namespace ulpfuzz
