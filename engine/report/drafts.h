// Text made from findings for a person to edit: an upstream report, and entries for a known-findings file.
#pragma once

#include "core/spec/dialect.h"
#include "engine/results/results.h"

namespace ulpfuzz {

// Returns Markdown. Throws UserError where the reproducer is missing.
std::string issue_draft(const Finding& finding, const std::vector<TargetInfo>& targets,
                        const Dialect& dialect);

// Writes one entry for each library, device and set of modes on which the finding fails, and for each size of
// error among its dtypes. An entry covers the versions that were seen to fail.
std::string known_entries(const Finding& finding, const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
