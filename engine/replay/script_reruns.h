// Runs the script of a `diff` on each side that it was not recorded on.
//
// Replayed calls say nothing of the Python between them: a name that has gone, a checkpoint that no longer
// loads, or an optimizer that takes another step. Only the script itself shows those.
#pragma once

#include "core/base/file.h"
#include "engine/replay/compiled_results.h"
#include "engine/results/outcome.h"
#include "engine/run/target_pool.h"
#include "engine/trace/script.h"

namespace ulpfuzz {

class ScriptReruns {
 public:
  // `recorder` is the target whose Python makes the recording. A side whose gap the gate allows is not run.
  ScriptReruns(const Harness& harness, UserScript script, const TargetInfo& recorder, const Gate& gate);

  // Returns the file in which the recorded run must log its calls, or an empty path if no rerun follows.
  [[nodiscard]] std::filesystem::path trail() const;
  // Reruns the script on each side. The gaps are a run that fails, the first call that differs from the
  // recorded run, and any call that only the rerun passed over.
  [[nodiscard]] std::vector<Unjudged> gaps_beside(const Recording& recording);
  // Takes the compiled calls of the recorded run, and adds those of the reruns so far.
  [[nodiscard]] CompiledSides compiled_sides(const std::vector<CompiledCall>& recorded) const;

 private:
  struct Rerun {
    TargetInfo target;
    // "OLD" or "NEW".
    std::string side;
    // This gap is reported if the rerun is left out.
    Unjudged omission;
    bool is_omitted = false;
  };

  void run(const Rerun& rerun, const Recording& recording, std::vector<Unjudged>& gaps);

  Harness harness_;
  UserScript script_;
  std::string recorder_;
  std::vector<Rerun> reruns_;
  // By the Python that ran them.
  std::map<std::string, std::vector<CompiledCall>> compiled_;
  ScratchFolder scratch_;
};

}  // namespace ulpfuzz
