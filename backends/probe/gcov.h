// The arc counters of an object built with gcc's --coverage, found through libgcov's own lists.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/probe/loaded_object.h"

namespace ulpfuzz::probe {

// Returns an array for each function, in the build's order, or nothing for an object without gcov counters.
// Throws where the lists are not laid out as GCC 5 to 15 lay them out.
std::vector<std::span<std::int64_t>> gcov_counters(const LoadedObject& object);

}  // namespace ulpfuzz::probe
