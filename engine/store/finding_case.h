// Gives a finding's saved case, whether the finding was just made or was read back.
#pragma once

#include "engine/triage/finding.h"

namespace ulpfuzz {

inline bool has_case(const Finding& finding) { return finding.saved || !finding.saved_text.empty(); }
// Returns an empty string if the finding has no saved case.
std::string case_text(const Finding& finding);
// Returns null if the finding has no saved case, or if the case no longer fits the catalog.
std::shared_ptr<const TestCase> case_of(const Finding& finding, const Catalog& catalog);

}  // namespace ulpfuzz
