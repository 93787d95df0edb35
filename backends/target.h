// A library on one device in one environment: calls go in, observations come out.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/trace.h"
#include "engine/call/call.h"
#include "engine/call/feature.h"
#include "engine/spec/dialect.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

// A target's part in a comparison of two.
enum class Side : std::uint8_t { kNone, kOld, kNew };

struct TargetInfo {
  // As the user wrote it.
  std::string name;
  std::string library;
  std::string version;
  std::string device = "cpu";
  std::vector<std::string> modes;
  std::string python;
  // What comes before a dtype's name in the library's Python.
  std::string dtype_prefix;
  // What the names of its own APIs start with.
  std::string api_prefix;
  // Of the device and the modes together.
  Setup setup;
  // The rest is as the first worker found it. The profile follows from the words of `arithmetic`.
  std::vector<std::string> arithmetic;
  Profile profile;
  // For a GPU: its model, and how many of them the workers spread over.
  std::string hardware;
  int device_count = 1;
  Side side = Side::kNone;
  // Words in an exception's class or text that say that the library itself is at fault.
  std::vector<std::string> internal_errors;
  // Where its workers keep the caches that `setup` names. Empty leaves those among their temporary files.
  std::filesystem::path cache_folder;

  [[nodiscard]] bool is_on_cpu() const { return device.starts_with("cpu"); }
  [[nodiscard]] bool is_cuda() const { return device.starts_with("cuda"); }
  [[nodiscard]] bool compiles() const { return !setup.compiler.empty(); }
};

struct Run {
  Observation observation;
  // At least those that no earlier call on this target had.
  Features features;
};

// "2.5.1+cu121" gives 2, 5, 1, and "2.5.0" gives 2, 5.
std::vector<int> release_of(std::string_view version);
// Whether `a` is the old side of a comparison, or the two differ only in version and `a` is the older.
bool is_older(const TargetInfo& a, const TargetInfo& b);

// For one thread. Whatever a call does to its process costs only that process.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual const TargetInfo& info() const = 0;

  // Starts the calls, so that targets run beside each other. They must live until `collect` returns.
  virtual void submit(std::vector<const Call*> calls) = 0;
  // One for each call submitted. Throws Unable where no worker will start.
  virtual std::vector<Run> collect() = 0;

  // The next call runs in a process that has run nothing.
  virtual void refresh() = 0;

  // While hurried, a call counts as hung after a twentieth of the usual time. For shrinking a hang.
  virtual void hurry(bool is_hurried) = 0;

  // Runs a reproducer in the present process. Returned means that it ran to its end. `made_bytes` is as
  // in its call.
  virtual Observation run_script(const std::string& source, std::int64_t made_bytes) = 0;

  // Runs the call again in a process of its own, if anything of it can be seen. `ending` is how it ended
  // before.
  virtual Trace trace_of(const Call& call, const Observation& ending) = 0;
};

}  // namespace ulpfuzz
