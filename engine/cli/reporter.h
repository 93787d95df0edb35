// Ends a command that has findings: it marks the known ones, adds the gaps, and gives the exit status.
#pragma once

#include "engine/cli/campaign_folder.h"
#include "engine/fuzz/campaign.h"

namespace ulpfuzz {

// The crash and memory oracles decide no elements, and need only that calls ran.
bool wants_values(const std::vector<OracleName>& oracles);

class Reporter {
 public:
  // Reads the known-findings files, whose entries may name the ops of `descriptions`. Throws UserError.
  Reporter(const OutputOptions& options, const Host& host,
           std::vector<std::filesystem::path> descriptions = {});

  [[nodiscard]] const Host& host() const { return host_; }
  [[nodiscard]] const std::vector<KnownEntry>& known() const { return known_; }

  void mark_known(Results& results) const;
  // Marks the known findings, and adds the gaps that any run can have.
  void finish(Results& results, const std::vector<OracleName>& oracles) const;
  // Does the same for a run that was to call every API that `globs` select.
  void finish_for_apis(Results& results, const std::vector<OracleName>& oracles,
                       const std::vector<std::string>& globs) const;

  void warn_of_known_entries(const Results& results) const;
  // Does nothing unless a JUnit file was asked for.
  void save_junit(const Results& results) const;
  // Does both of those, prints the gaps and the outcome, and returns the exit status.
  [[nodiscard]] int conclude(const Results& results) const;

 private:
  const OutputOptions& options_;
  const Host& host_;
  std::vector<std::filesystem::path> descriptions_;
  std::vector<KnownEntry> known_;
};

// Runs the campaign from where its folder left off, and saves each finding before it is shown. `complete`
// adds the command's own parts to each set of results. `brief` may add cases and findings, after the folder's
// state has replaced any earlier ones. Returns the last results, which have been written too.
Results run_watched(Campaign& campaign, CampaignFolder& folder, const Host& host,
                    const std::function<void(Results&)>& complete, const std::function<void()>& brief = {});

}  // namespace ulpfuzz
