// A finding's saved case, whether the finding was just made or read back.
#pragma once

#include "engine/triage/finding.h"

namespace ulpfuzz {

inline bool has_case(const Finding& finding) { return finding.saved || !finding.saved_text.empty(); }
// Empty where it has none.
std::string case_text(const Finding& finding);
// Null where it has none, or the catalog no longer fits it.
std::shared_ptr<const Trial> case_of(const Finding& finding, const Catalog& catalog);

}  // namespace ulpfuzz
