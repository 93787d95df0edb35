// Instruction-level coverage of GPU kernels, from a replay in a worker that is used for nothing else.
#pragma once

#include <span>

#include "engine/app/workbench.h"

namespace ulpfuzz {

// A line for each kernel: target, instructions that ran, instructions reported, and name, with tabs between.
// `folder` holds a file meanwhile. Throws Unable where counting is refused, the worker dies or hangs, or
// nothing was counted.
std::string replay_for_instructions(const Workbench& workbench, std::size_t target,
                                    std::span<const Trial> trials, const std::filesystem::path& folder);

}  // namespace ulpfuzz
