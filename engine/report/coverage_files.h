// Writes the files under coverage/ in a campaign's folder.
#pragma once

#include <filesystem>

#include "engine/run/target_pool.h"

namespace ulpfuzz {

// Writes functions.tsv, if any blocks were reached.
void write_functions(const ReachedCode& code, const std::filesystem::path& campaign_folder);

// Writes lcov.info if a gcov build ran. With a corpus, it replays that on the GPU targets and writes
// instructions.tsv. Whatever prevents either becomes a note of the target's probes.
void write_coverage_files(const TargetPool& pool, const std::optional<std::vector<TestCase>>& corpus,
                          const std::filesystem::path& campaign_folder);

}  // namespace ulpfuzz
