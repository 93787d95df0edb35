// Text made from findings for a person to edit: an upstream report, and entries for a known-findings file.
#pragma once

#include "engine/report/report.h"
#include "engine/spec/dialect.h"

namespace ulpfuzz {

// Markdown. Throws UserError where the reproducer is missing.
std::string issue_draft(const Finding& finding, const std::vector<TargetInfo>& targets,
                        const Dialect& dialect);

// One for each library, device and set of modes that it fails on, and each size of error that its dtypes
// have, for the versions seen to fail.
std::string known_entries(const Finding& finding, const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
