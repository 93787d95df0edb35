// The steps that `judge` and `diff` share for a script's calls.
#pragma once

#include "engine/results/results.h"
#include "engine/run/target_pool.h"
#include "engine/trace/as_made.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

// Holds executors with room for large tensors: one for each device and set of precision flags that a script
// used.
class ScriptExecutors {
 public:
  explicit ScriptExecutors(const Harness& harness) : harness_(harness) {}

  // With no `device`, each target keeps its own. Throws EnvironmentError.
  Executor& for_call(const std::string& device, const std::vector<std::string>& modes);

 private:
  Harness harness_;
  std::map<std::pair<std::string, std::vector<std::string>>, std::unique_ptr<Executor>> executors_;
};

// Returns the line for a call, with all but its verdict. `reason` is filled in where no reference decided it.
CallVerdict line_for(const AsMade& made, const RecordedCall& call, const std::string& gradient_by,
                     const Evaluation& evaluation, const Dialect& dialect);

// These two functions fill in a line's verdict, reason and figures.
void state_failure(CallVerdict& line, const TestCase& test, const Verdict& verdict, const Profile& profile);
void state_pass(CallVerdict& line, const TestCase& test, const Evaluation& evaluation,
                const Profile& profile);

// A formula is written for the cases that its op draws. For a call that has failed, this returns why the
// formula may not apply to it, or nothing.
std::string why_outside_description(const AsMade& made, const RecordedCall& call,
                                    const Evaluation& evaluation, Recogniser& recogniser,
                                    const Generator& generator, Executor& executor);
// Whether a call that failed on a GPU fits its formula on the library's CPU, which shows that the formula
// applies to it.
bool fits_on_cpu(const AsMade& made, const RecordedCall& call, const Evaluation& evaluation,
                 ScriptExecutors& executors);
// Returns the id of the finding, which shows the call as the script made it. A `script` is the reproducer
// in the place of that call.
std::string triage_as_made(const AsMade& made, const RecordedCall& call, const Failure& failure,
                           Triage& triage, const Generator& generator, Executor& executor,
                           const std::string& script = "");

}  // namespace ulpfuzz
