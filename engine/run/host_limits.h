// What this host has room for, where the user has not said.
#pragma once

#include "backends/target.h"

namespace ulpfuzz {

inline constexpr std::int64_t kMostJobs = 256;

// For one call of the large tier: 32 GiB, or less where that many `cpu_targets`, which run side by side,
// would take over 70% of what this host and its control group have free.
std::int64_t default_large_memory(std::int64_t cpu_targets);

// One for each core that this process may use, as far as memory allows, and at most four for each GPU.
std::int64_t default_jobs(const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
