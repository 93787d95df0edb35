// Runs a user's script under the recorder.
#pragma once

#include <nlohmann/json_fwd.hpp>

#include "backends/target.h"
#include "core/spec/catalog.h"
#include "engine/trace/callable.h"
#include "engine/trace/compiled_calls.h"
#include "engine/trace/recording.h"

namespace ulpfuzz {

struct UserScript {
  // The script is `file`, or `code` if `file` is empty.
  std::string file;
  std::string code;
  std::vector<std::string> arguments;
  // Where the code only runs a model's file: that file, and the PyTorch model that it was exported from.
  std::string model_file;
  std::optional<Callable> original;

  // Throws UserError where the file cannot be read.
  std::string text() const;
};

struct RecordingPlan {
  std::filesystem::path file;
  bool keeps_values = false;
  // Records repeated calls and every output too, and ends a call that takes longer than `call_seconds`.
  bool judges = false;
  double call_seconds = 0;
  // The script is stopped after this many seconds.
  std::optional<double> seconds;
  // If set, every call is also listed here in order, for engine/trace/trail.h.
  std::filesystem::path trail;
  // If set, samples of its tensors are written here, for engine/trace/value_log.h.
  std::filesystem::path value_log;
  // Moves each result by about this many roundings, which shows how far rounding can carry the script.
  int nudge = 0;
  // The worker's part that watches the script. An "explainer" writes `steps`, and an "onlooker" only its
  // values.
  std::string observer = "recorder";
  std::filesystem::path steps;
};

struct ScriptRun {
  Recording recording;
  std::vector<CompiledCall> compiled;
  // If the process crashed: how, and at which line if that is known.
  std::optional<Observation> crash;
  std::string crash_source;
  bool was_stopped = false;
  // What each guest that the script used has computed.
  std::vector<ScriptRun> guests;
};

// A runtime that a script of another library may call too. Its calls go into a recording of their own.
struct Guest {
  TargetInfo target;
  const Catalog* catalog = nullptr;
  std::filesystem::path recording;
};

// The settings for backends/worker/recording.py.
nlohmann::json recorder_setup(const TargetInfo& target, const Catalog& catalog, const RecordingPlan& plan);

// The script's output goes to standard error. Throws EnvironmentError if the script cannot start.
ScriptRun record_script(const UserScript& script, const TargetInfo& target, const Catalog& catalog,
                        const RecordingPlan& plan, const std::filesystem::path& worker_folder,
                        const std::vector<Guest>& guests = {});

}  // namespace ulpfuzz
