// Caps the sizes of a slow kernel, which could otherwise spend a whole campaign on one long case.
#pragma once

#include "backends/target.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

// Times the kernel as each size grows, and returns the caps for Preconditions::size_caps.
std::map<std::string, std::int64_t> slow_sizes(const Generator& generator, const Binding& kernel,
                                               Target& target);

}  // namespace ulpfuzz
