// The SIGTRAP handler, and the code that it serves.
#pragma once

#include "backends/probe/hit_log.h"
#include "backends/probe/loaded_object.h"
#include "backends/probe/store.h"

namespace ulpfuzz::probe {

// From now on the object logs each block that no worker of this store has run. Throws with the reason
// where it cannot, and the object runs as before.
void arm(const LoadedObject& object, const Store& store, const HitLog& log,
         std::span<const std::string> unwatched);

}  // namespace ulpfuzz::probe
