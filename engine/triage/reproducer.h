// A standalone Python script that fails while a finding is present and exits 0 once it is fixed.
#pragma once

#include <string>

#include "backends/target.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// How a line starts that names a folder of the user's modules on this host.
inline constexpr std::string_view kFolderLine = "sys.path.insert(0, ";

// The last line of a script that makes the call, but whose dialect has no template for a step of its check.
inline constexpr std::string_view kCheckLeftOut =
    R"(raise SystemExit("This script cannot state the check; `ulpfuzz replay` judges the saved case."))";

// For `target`, which fails. With `has_guards`, every buffer gets the guard zones that it had in the
// worker: a read past its end may need them to show.
std::string write_reproducer(const Finding& finding, const TargetInfo& target, const Dialect& dialect,
                             bool has_guards);

// A script that only makes the call, with each tensor in an allocation of its own.
std::string write_call_script(const Trial& trial, const TargetInfo& target, const Dialect& dialect);

// Whether a run of the reproducer ended as it must while the verdict holds.
bool reproduces(const Observation& run, const Verdict& verdict);

}  // namespace ulpfuzz
