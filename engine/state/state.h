// All that a campaign needs to go on in another process, and how its database holds that.
#pragma once

#include "backends/probe_store.h"
#include "engine/learn/curriculum.h"
#include "engine/report/report.h"
#include "engine/state/database.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

// The values of options by their names, as flags give them.
using Settings = std::map<std::string, std::vector<std::string>>;

struct LibraryState {
  SearchMemory search;
  Lessons lessons;
  Triage::Memory triage;
  ChangeLog::Memory changes;
};

struct CampaignState {
  std::string command;
  Settings settings;
  // How often it has been started, and so how many sets of job seeds it has used.
  std::int64_t runs = 0;
  // Before known findings are marked. It has no targets until they have been started.
  Report report;
  std::map<std::string, LibraryState> libraries;
  ReachedCode code;
};

// Throws UserError unless `now` are the targets of `before`, in the same versions, or there were none.
void require_same_targets(const std::vector<TargetInfo>& before, const std::vector<TargetInfo>& now);

// Each is one transaction.
void save_state(Database& database, const CampaignState& state);
// Only those that it lacks.
void save_findings(Database& database, const std::vector<Finding>& findings);

CampaignState load_state(const Database& database);
// Of all its libraries.
FeatureLists load_features(const Database& database);

}  // namespace ulpfuzz
