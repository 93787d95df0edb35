// Runs a user's script under the recorder.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "backends/target.h"
#include "engine/record/recording.h"
#include "engine/spec/catalog.h"

namespace ulpfuzz {

struct UserScript {
  // A file, or with none `code`.
  std::string file;
  std::string code;
  std::vector<std::string> arguments;

  // Throws UserError where the file cannot be read.
  std::string text() const;
};

struct RecordingPlan {
  std::filesystem::path file;
  bool keeps_values = false;
  // Records repeated calls and every output too, and ends a call that takes longer than `call_seconds`.
  bool judges = false;
  double call_seconds = 0;
  // After which the script is ended.
  std::optional<double> seconds;
  // If set, every call is also listed here in order, for engine/record/trail.h.
  std::filesystem::path trail;
};

struct ScriptRun {
  Recording recording;
  // Where the process died: how, and at which line if that is known.
  std::optional<Observation> death;
  std::string death_source;
  bool was_stopped = false;
};

// What backends/worker/recording.py needs to be told.
nlohmann::json recorder_setup(const TargetInfo& target, const Catalog& catalog, const RecordingPlan& plan);

// What the script prints goes to standard error. Throws Unable where it cannot start.
ScriptRun record_script(const UserScript& script, const TargetInfo& target, const Catalog& catalog,
                        const RecordingPlan& plan, const std::filesystem::path& worker_folder);

}  // namespace ulpfuzz
