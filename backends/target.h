// A library on one device in one environment. It runs programs and returns observations.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "backends/trace.h"
#include "core/cases/target_info.h"
#include "core/program/feature.h"
#include "core/program/program.h"

namespace ulpfuzz {

struct Run {
  Observation observation;
  // Includes at least the features that no earlier program on this target had.
  Features features;
  // The processor time of a call that may be invalid, if it was over a millisecond. Otherwise this is 0.
  std::int64_t microseconds = 0;
  // Each comparing instruction shows here only in the first few calls that reach it.
  std::vector<Compared> comparisons;
};

// Not thread-safe. A program that crashes or corrupts its process affects only that process.
class Target {
 public:
  virtual ~Target() = default;

  [[nodiscard]] virtual const TargetInfo& info() const = 0;

  // Starts the programs and returns, so that targets run in parallel. They must outlive `collect`.
  virtual void submit(std::vector<const Program*> calls) = 0;
  // Returns a run for each submitted program. Throws EnvironmentError if no worker will start.
  virtual std::vector<Run> collect() = 0;

  // Makes the next program run in a fresh process.
  virtual void refresh() = 0;

  // While set, a call counts as hung after a twentieth of the usual time, which speeds up shrinking a hang.
  virtual void use_short_timeout(bool is_short) = 0;

  // Runs a reproducer in the current worker. Returned means that it ran to its end. `made_bytes` has the same
  // meaning as in the reproducer's Program.
  virtual Observation run_script(const std::string& source, std::int64_t made_bytes) = 0;

  // Reruns the program in a separate process, if that could show anything. `ending` is how it ended before.
  virtual Trace trace_of(const Program& program, const Observation& ending) = 0;
  // Returns the sorted ids of the native blocks that `failing` reaches in a separate process, and that none
  // of `passing` does. They are the ids of the search's features. Empty where no probe works.
  virtual std::vector<std::uint64_t> blocks_beyond(const std::vector<const Program*>& passing,
                                                   const Program& failing) = 0;
};

}  // namespace ulpfuzz
