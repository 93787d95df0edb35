// Owns a campaign's output folder: its database, and the files that are written from it.
#pragma once

#include "engine/cli/api_selection.h"
#include "engine/cli/commands.h"
#include "engine/report/output_folder.h"

namespace ulpfuzz {

// Holds what a campaign starts from.
struct CampaignStart {
  // Its command is empty for a campaign that cannot be resumed, and so has no database.
  CampaignState state;
  // The rest is set only for a resume.
  std::unique_ptr<Database> database;
  Pythons pythons;
  Discovery discovery = Discovery::kListedOrNamed;
};

// With --resume, this opens the database and adds its settings to the invocation. Otherwise it adds a seed.
// A folder in which no run got as far as a save counts as new. Throws UserError.
CampaignStart prepare_campaign(const std::string& command, Invocation& invocation);

class CampaignFolder {
 public:
  // Claims a new folder, unless the campaign is resumed. Throws UserError or EnvironmentError.
  CampaignFolder(CampaignStart start, const OutputOptions& options);
  CampaignFolder(const CampaignFolder&) = delete;
  CampaignFolder& operator=(const CampaignFolder&) = delete;
  // A new folder is removed again unless `keep` was called, so a command that cannot start leaves nothing.
  ~CampaignFolder();

  void keep() { is_kept_ = true; }
  // Hands over the state that the database held.
  CampaignState take_state() { return std::exchange(start_.state, {}); }

  // Each of these throws EnvironmentError. The first also puts the command and its settings into `state`.
  void save(CampaignState& state);
  // Returns whether any finding was new.
  bool save_findings(const std::vector<Finding>& findings);
  void write(const Results& results);

  [[nodiscard]] const std::filesystem::path& path() const { return files_.path(); }
  [[nodiscard]] bool is_resumed() const { return is_resumed_; }
  [[nodiscard]] const Pythons& pythons() const { return start_.pythons; }
  [[nodiscard]] Discovery discovery() const { return start_.discovery; }

 private:
  void abandon();
  void with_remedy(const std::function<void()>& write) const;

  bool is_resumed_;
  bool is_kept_ = is_resumed_;
  OutputFolder files_;
  CampaignStart start_;
  std::string command_ = start_.state.command;
  Settings settings_ = start_.state.settings;
  std::size_t finding_count_ = 0;
};

}  // namespace ulpfuzz
