// The SIGTRAP handler, and the list of armed code that it serves.
#pragma once

#include "backends/probe/hit_log.h"
#include "backends/probe/loaded_object.h"
#include "backends/probe/store.h"

namespace ulpfuzz::probe {

// Makes the object log each block that no worker of this store has run. If that fails, this throws and the
// object runs as before.
void arm(const LoadedObject& object, const Store& store, const HitLog& log,
         std::span<const std::string> unwatched);

}  // namespace ulpfuzz::probe
