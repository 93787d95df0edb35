// A library on one device in one environment: calls go in, observations come out.
#pragma once

#include <string>
#include <vector>

#include "engine/call/call.h"
#include "engine/call/feature.h"
#include "engine/spec/dialect.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

struct TargetInfo {
  // As the user wrote it.
  std::string name;
  std::string library;
  std::string version;
  std::string device = "cpu";
  std::vector<std::string> modes;
  std::string python;
  // Of the device and the modes together.
  Setup setup;
  Profile profile;
  // Patterns for the file names of the library's own shared objects.
  std::vector<std::string> objects;
};

struct Run {
  Observation observation;
  // At least those that no earlier call on this target had.
  Features features;
};

// Whether the two differ only in version, and `a` is the older.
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

  // Runs a reproducer in the present process. Returned means that it ran to its end.
  virtual Observation run_script(const std::string& source) = 0;
};

}  // namespace ulpfuzz
