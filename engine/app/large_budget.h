// How much memory a call of the large tier may take.
#pragma once

#include <cstdint>

namespace ulpfuzz {

// 32 GiB, or less where that many `cpu_targets`, which run side by side, would take over 70% of what this
// host and its control group have free.
std::int64_t default_large_memory(std::int64_t cpu_targets);

}  // namespace ulpfuzz
