// A standalone Python script that fails while a finding is present and exits 0 once it is fixed.
#pragma once

#include <string>

#include "backends/target.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// This starts each line that names a folder of the user's modules on this host.
inline constexpr std::string_view kFolderLine = "sys.path.insert(0, ";

struct Reproducer {
  std::string source;
  // False where the dialect has no template for a step of the check, so that the script only makes the call.
  bool states_check = true;
};

// With kVaried, the script repeats its call on many states of the host's heap, and aborts if the call has
// written to a neighbouring block.
enum class Heap : std::uint8_t { kAsItIs, kVaried };

// Writes the script for the failing `target`. With `has_guards`, every operand gets the guard zones that it
// had in the worker: a read past its end may need them to show.
Reproducer write_reproducer(const Finding& finding, const TestCase& test, const Verdict& verdict,
                            const TargetInfo& target, const Dialect& dialect, bool has_guards,
                            Heap heap = Heap::kAsItIs);

// A script that only makes the call, with each tensor in an allocation of its own.
std::string write_call_script(const TestCase& test, const TargetInfo& target, const Dialect& dialect);

// Puts before `script` what sets the target up, and the functions of the dialect's harness that it needs.
std::string standalone_script(const std::string& script, const TargetInfo& target, const Dialect& dialect);

// Whether a run of the reproducer ended as it must while the verdict holds.
bool reproduces(const Observation& run, const Verdict& verdict);

}  // namespace ulpfuzz
