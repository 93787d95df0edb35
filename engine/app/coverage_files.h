// The files under coverage/ in a campaign's folder.
#pragma once

#include <filesystem>

#include "engine/app/workbench.h"

namespace ulpfuzz {

// functions.tsv where blocks were reached, and lcov.info where a gcov build ran. What stands in the way
// of the second becomes a note of the target's probes.
void write_coverage_files(const Workbench& workbench, const std::filesystem::path& campaign_folder);

}  // namespace ulpfuzz
