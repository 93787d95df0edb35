// What a check of a user's kernel left open, though it found no fault there.
#pragma once

#include "engine/app/options.h"
#include "engine/report/report.h"

namespace ulpfuzz {

// From the counts of a report that has its `kernel`.
void add_kernel_gaps(Report& report, const Options& options);

}  // namespace ulpfuzz
