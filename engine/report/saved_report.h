// A report.json, read back. What it says of a script's calls and of a user's kernel is passed over.
#pragma once

#include <filesystem>

#include "engine/report/report.h"

namespace ulpfuzz {

// Its findings have no files. Throws for text that is no report, or of a newer format.
Report parse_report(std::string_view text);

// Of an output folder, with each finding's files where they are still there. Throws UserError.
Report read_report(const std::filesystem::path& folder);

}  // namespace ulpfuzz
