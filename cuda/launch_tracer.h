// Kernel names and launch shapes, from the driver's callbacks. These need no special permission.
#pragma once

#include "backends/probe/launch_log.h"
#include "cuda/libraries.h"

namespace ulpfuzz::cupti {

// Logs the launches of every thread, for the rest of the process.
void trace_launches(const Library& cupti, probe::LaunchLog& log);

}  // namespace ulpfuzz::cupti
