// Saves and loads everything that a campaign needs to resume in another process.
#pragma once

#include "backends/probe_store.h"
#include "engine/learn/learning_queue.h"
#include "engine/results/results.h"
#include "engine/store/database.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

// The values of options by their names, as flags give them.
using Settings = std::map<std::string, std::vector<std::string>>;

struct LibraryState {
  SearchMemory search;
  Inferences inferences;
  Triage::Memory triage;
  ChangeLog::Memory changes;
};

struct CampaignState {
  std::string command;
  Settings settings;
  // How often the campaign has been started. Each run uses a new set of job seeds.
  std::int64_t runs = 0;
  // Known findings are not marked here. The results list no targets until those have been started.
  Results report;
  std::map<std::string, LibraryState> libraries;
  ReachedCode code;
};

// Throws UserError unless `before` is empty, or `now` has the same targets in the same versions.
void require_same_targets(const std::vector<TargetInfo>& before, const std::vector<TargetInfo>& now);

// Each save is one transaction.
void save_state(Database& database, const CampaignState& state);
// Saves only the findings that the database lacks.
void save_findings(Database& database, const std::vector<Finding>& findings);

CampaignState load_state(const Database& database);
// Returns the features of all the campaign's libraries together.
FeatureLists load_features(const Database& database);

}  // namespace ulpfuzz
