// A few directed calls of a user's kernel, for what the search's cases cannot show: what it writes to its
// arguments, labels that its reference treats apart, and large sizes with varied values.
#pragma once

#include "engine/app/workbench.h"
#include "engine/report/report.h"

namespace ulpfuzz {

// The workbench's campaign is planned. The result has only findings and gaps.
Report probe_kernel(const Workbench& workbench, const Options& options);

}  // namespace ulpfuzz
