// How a command that has findings ends.
#pragma once

#include "engine/app/campaign.h"
#include "engine/app/campaign_folder.h"

namespace ulpfuzz {

// Runs it from where the folder left off, with progress shown, and with each finding on disk before it is
// shown. `complete` adds the command's own parts to each report. Returns the last, which has been written
// too.
// `brief` may add cases and findings: taking up the folder's state replaces any that came before.
Report run_watched(Campaign& campaign, CampaignFolder& folder, const Options& options,
                   const std::function<void(Report&)>& complete, const std::function<void()>& brief = {});

// Throws Unable where a campaign has no finding and judged nothing.
void require_judged(const Report& report, const Options& options);

// Makes its folder if need be. Throws Unable.
void write_junit(const std::filesystem::path& file, const std::string& xml);

// Writes the JUnit file, if one was asked for, and gives the exit status.
int conclude(const Report& report, const Options& options);

}  // namespace ulpfuzz
