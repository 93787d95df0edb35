// The files under coverage/ in a campaign's folder.
#pragma once

#include <filesystem>

#include "engine/app/workbench.h"

namespace ulpfuzz {

// functions.tsv, where blocks were reached.
void write_functions(const ReachedCode& code, const std::filesystem::path& campaign_folder);

// lcov.info where a gcov build ran, and instructions.tsv from a
// replay of `corpus`, if there is one, on GPU targets. What stands in the way becomes a note of the target's
// probes.
void write_coverage_files(const Workbench& workbench, const std::optional<std::vector<Trial>>& corpus,
                          const std::filesystem::path& campaign_folder);

}  // namespace ulpfuzz
