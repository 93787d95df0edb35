// The steps that `judge` and `diff` share for a script's calls.
#pragma once

#include "engine/app/workbench.h"
#include "engine/record/as_made.h"
#include "engine/report/report.h"

namespace ulpfuzz {

// Examiners with room for large tensors: one for each device and set of precision flags that a script used.
class ScriptExaminers {
 public:
  explicit ScriptExaminers(const Workbench& workbench) : workbench_(workbench) {}

  // With no `device`, each target keeps its own. Throws Unable.
  Examiner& for_call(const std::string& device, const std::vector<std::string>& modes);

 private:
  const Workbench& workbench_;
  std::map<std::pair<std::string, std::vector<std::string>>, std::unique_ptr<Examiner>> examiners_;
};

// The line for a call, with all but its verdict. `reason` is filled in where no reference decided it.
CallVerdict line_for(const AsMade& made, const RecordedCall& call, const std::string& gradient_by,
                     const Exam& exam, const Dialect& dialect);

// Each fills in a line's verdict, reason and figures.
void state_fault(CallVerdict& line, const Trial& trial, const Verdict& verdict, const Profile& profile);
void state_pass(CallVerdict& line, const Trial& trial, const Exam& exam, const Profile& profile);

// Turns each failure that needs the formula into a suspect, for this reason.
void cast_doubt(Exam& exam, const std::string& reason);

// Adds the exam's worst failure as it was made, or joins it to an earlier one like it. Returns its id.
std::string add_as_made(const AsMade& made, const Exam& exam, const RecordedCall& call, Examiner& examiner,
                        const Catalog& catalog, std::vector<Finding>& findings);

}  // namespace ulpfuzz
