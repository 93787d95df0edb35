// Runs the script of a `diff` on each side that it was not recorded on.
//
// Replayed calls say nothing of the Python between them: a name that has gone, a checkpoint that no longer
// loads, or an optimizer that takes another step. Only the script itself shows those.
#pragma once

#include "core/base/file.h"
#include "engine/replay/compiled_results.h"
#include "engine/replay/run_comparison.h"
#include "engine/results/outcome.h"
#include "engine/run/target_pool.h"
#include "engine/trace/script.h"

namespace ulpfuzz {

class ScriptReruns {
 public:
  // `recorder` is the target whose Python makes the recording. A side whose gap the gate allows is not run.
  ScriptReruns(const Harness& harness, UserScript script, const TargetInfo& recorder, const Gate& gate);

  // Adds the logs that the recorded run must keep, if a rerun follows.
  void add_logs(RecordingPlan& plan) const;
  // Reruns the script on each side. The gaps are a run that fails, the first call that differs from the
  // recorded run, and any call that only the rerun passed over.
  [[nodiscard]] std::vector<Unjudged> gaps_beside(const Recording& recording);
  // Takes the compiled calls of the recorded run, and adds those of the reruns so far.
  [[nodiscard]] CompiledSides compiled_sides(const std::vector<CompiledCall>& recorded) const;
  // Compares the values of the two sides' runs. It returns nothing unless both have run and succeeded.
  [[nodiscard]] std::optional<RunComparison> compare_values() const;

 private:
  struct Rerun {
    TargetInfo target;
    // "OLD" or "NEW".
    std::string side;
    // This gap is reported if the rerun is left out.
    Unjudged omission;
    bool is_omitted = false;
  };

  // `python` names the run that keeps the log.
  [[nodiscard]] std::filesystem::path log_of(const std::string& python, const char* kind) const;
  void run(const Rerun& rerun, const Recording& recording, std::vector<Unjudged>& gaps);

  Harness harness_;
  UserScript script_;
  std::string recorder_;
  std::vector<Rerun> reruns_;
  // By the Python that ran them.
  std::map<std::string, std::vector<CompiledCall>> compiled_;
  // The Pythons under which the script has run to its end.
  std::set<std::string> succeeded_;
  ScratchFolder scratch_;
};

}  // namespace ulpfuzz
