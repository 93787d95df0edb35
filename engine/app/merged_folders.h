// The reports of output folders, as one.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

// Each name is a folder, or a file of its report. Their runs count as one after another. Throws UserError.
Report merged_folders(const std::vector<std::string>& names);

}  // namespace ulpfuzz
