// Turns a trial that went wrong into a finding, with a reproducer that has been seen to fail.
#pragma once

#include "engine/triage/finding.h"
#include "engine/trials/trial_worker.h"

namespace ulpfuzz::trials {

// What went wrong in one trial.
struct Fault {
  Rank rank = Rank::kWrong;
  OracleName oracle = OracleName::kReference;
  Symptom symptom = Symptom::kValue;
  std::string behaviour;
  std::string place;
  // Python that raises while the fault is present. It follows the kernel's call, and may be empty.
  std::string check;
  std::optional<ElementFigures> element;
};

// Lists the faults of a trial, the most telling first. A refusal is none.
std::vector<Fault> faults_in(const Ending& ending, const Subject& subject, const Trial& trial);

// Has no reproducer yet. Faults with one cause get one id.
Finding finding_for(const Fault& fault, const Subject& subject);

// Returns whether the reproducer fails in a fresh process.
bool add_reproducer(Finding& finding, const Fault& fault, const Trial& trial, TrialWorker& worker,
                    const Dialect& dialect);

}  // namespace ulpfuzz::trials
