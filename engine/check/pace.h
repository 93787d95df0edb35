// A kernel on an interpreter, or with a loop in Python, would spend a whole campaign on one long case.
#pragma once

#include "backends/target.h"
#include "engine/generate/trial.h"

namespace ulpfuzz {

// Times the kernel as each size grows, and gives the sizes past which it is slow, for Promise::size_caps.
std::map<std::string, std::int64_t> slow_sizes(const Generator& generator, const Binding& kernel,
                                               Target& target);

}  // namespace ulpfuzz
