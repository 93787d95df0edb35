// Kernel names and launch shapes, from the driver's callbacks. These need no special permission.
#pragma once

#include "backends/probe/launch_log.h"
#include "cuda/libraries.h"

namespace ulpfuzz::cupti {

// For the rest of the process, and for launches from any thread.
void trace_launches(const Library& cupti, probe::LaunchLog& log);

}  // namespace ulpfuzz::cupti
