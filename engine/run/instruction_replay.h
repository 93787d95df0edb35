// Measures which instructions of GPU kernels run, by a replay in a worker that is used for nothing else.
#pragma once

#include <span>

#include "engine/run/target_pool.h"

namespace ulpfuzz {

// Returns a line for each kernel: target, instructions that ran, instructions reported, and name, with tabs
// between. `folder` holds a file meanwhile. Throws EnvironmentError where counting is refused, the worker
// dies or hangs, or nothing was counted.
std::string replay_for_instructions(const TargetPool& pool, std::size_t target,
                                    std::span<const TestCase> tests, const std::filesystem::path& folder);

}  // namespace ulpfuzz
