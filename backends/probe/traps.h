// The SIGTRAP handler, and the list of armed code that it serves.
#pragma once

#include "backends/probe/armed_code.h"

namespace ulpfuzz::probe {

// Makes the object log each block that no worker of this store has run. If that fails, this throws and the
// object runs as before.
void arm(const LoadedObject& object, const Store& store, const HitLog& log, const ArmingOptions& options);

// See ArmedCode::rearm_comparisons.
void rearm_comparisons();

}  // namespace ulpfuzz::probe
