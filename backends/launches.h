// The engine's end of the CUPTI probe.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "backends/probe/launch_log.h"
#include "core/program/feature.h"

namespace ulpfuzz {

struct Launch {
  // Demangled.
  std::string kernel;
  std::array<std::uint32_t, 3> grid{};
  std::array<std::uint32_t, 3> block{};
  std::uint32_t shared_bytes = 0;
  bool operator==(const Launch&) const = default;
};

// Adds four features for each kernel: its name alone, with its block, with its grid and shared memory rounded
// to powers of two, and with the previous kernel. Exact grids would make every new size look like new code.
void add_launch_features(const probe::LaunchLog::Call& call, Features& features);

std::vector<Launch> launches_in(const probe::LaunchLog::Call& call);

}  // namespace ulpfuzz
