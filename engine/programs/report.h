// Makes the finding for a shrunk program.
#pragma once

#include "engine/programs/shrink.h"
#include "engine/triage/finding.h"

namespace ulpfuzz::programs {

// Names a cause that many steps can show, so that its findings are listed together. Most failures have none.
std::string shared_cause_of(const Miscompilation& failure, Runner& runner);

// The finding still lacks its targets and its reproducer.
Finding describe(const Shrunk& shrunk, TargetRunner& runner);

// Adds the reproducer, and runs it in a fresh process. It uses the whole compiler, unless only an earlier
// stage shows the fault. Returns whether it failed there.
bool add_reproducer(Finding& finding, const Miscompilation& failure, TargetRunner& runner);

}  // namespace ulpfuzz::programs
