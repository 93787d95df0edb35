// The arc counters of an object built with gcc's --coverage, found through libgcov's own lists.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/probe/loaded_object.h"

namespace ulpfuzz::probe {

// One array for each function, in an order that the build decides. Empty for any other object.
// Throws where the lists are not laid out as GCC 5 to 15 lay them out.
std::vector<std::span<std::int64_t>> gcov_counters(const LoadedObject& object);

}  // namespace ulpfuzz::probe
