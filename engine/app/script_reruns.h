// Runs the script of a `diff` on each side that it was not recorded on.
//
// Replayed calls say nothing of the Python between them: a name that has gone, a checkpoint that no longer
// loads, or an optimizer that takes another step. Only the script itself shows those.
#pragma once

#include "engine/app/workbench.h"
#include "engine/call/file.h"
#include "engine/record/script.h"
#include "engine/report/outcome.h"

namespace ulpfuzz {

class ScriptReruns {
 public:
  // `recorder` is the target whose Python makes the recording. A side whose gap the gate allows is not run.
  ScriptReruns(const Workbench& workbench, UserScript script, const TargetInfo& recorder, const Gate& gate);

  // Where the recorded run is to leave its trail. Empty where no other run follows.
  [[nodiscard]] std::filesystem::path trail() const;
  // For each side: a run that fails, the first call that differs from the recorded run's, and whatever only
  // that side computes unseen.
  [[nodiscard]] std::vector<Unjudged> gaps_beside(const Recording& recording) const;

 private:
  struct Rerun {
    TargetInfo target;
    // "OLD" or "NEW".
    std::string side;
    // The gap that stands if the run is left out.
    Unjudged omission;
    bool is_omitted = false;
  };

  void run(const Rerun& rerun, const Recording& recording, std::vector<Unjudged>& gaps) const;

  const Workbench& workbench_;
  UserScript script_;
  std::vector<Rerun> reruns_;
  ScratchFolder scratch_;
};

}  // namespace ulpfuzz
