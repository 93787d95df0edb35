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

// Marks the known findings, and adds the gaps that any command can have. Once, before the report is written.
void finish_report(Report& report, const std::vector<KnownEntry>& known, const Options& options);

// Throws UserError where the file holds something that is no JUnit.
void refuse_other_than_junit(const std::filesystem::path& file);

// Throws the same, or Unable.
void write_junit(const std::filesystem::path& file, const std::string& xml);

// Prints the gaps and the outcome, writes the JUnit file if one was asked for, and gives the exit status.
int conclude(const Report& report, const Options& options);

}  // namespace ulpfuzz
