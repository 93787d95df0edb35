// A campaign's output folder: its database, which the other files follow.
#pragma once

#include "engine/app/options.h"
#include "engine/report/output_folder.h"

namespace ulpfuzz {

class CampaignFolder {
 public:
  // Claims a new folder, or with --resume opens the old one and completes `options` from it. A folder
  // in which no run got as far as a save counts as new. Either way the options then have a seed. An empty
  // `command` is one that cannot be resumed, and keeps no database. Throws UserError.
  CampaignFolder(const std::string& command, Options& options);
  CampaignFolder(const CampaignFolder&) = delete;
  CampaignFolder& operator=(const CampaignFolder&) = delete;
  // A new folder is removed again, unless `keep` was called: a command that cannot start leaves nothing.
  ~CampaignFolder();

  void keep() { is_kept_ = true; }
  // What the database held. Once.
  CampaignState take_state() { return std::exchange(earlier_, {}); }

  // Each throws Unable. The first takes the command and its settings from here.
  void save(CampaignState& state);
  // Returns whether any was new.
  bool save_findings(const std::vector<Finding>& findings);
  void write(const Report& report);

  [[nodiscard]] const std::filesystem::path& path() const { return files_->path(); }

 private:
  void open(Options& options);
  void create(Options& options);
  void abandon();
  void with_remedy(const std::function<void()>& write) const;

  std::string command_;
  Settings settings_;
  std::optional<OutputFolder> files_;
  std::optional<Database> database_;
  CampaignState earlier_;
  std::size_t finding_count_ = 0;
  bool is_kept_ = false;
};

}  // namespace ulpfuzz
