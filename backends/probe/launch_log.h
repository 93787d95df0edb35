// The GPU kernels that each call of a batch launched, in memory that the engine shares with a worker. A
// launch is written before it starts, so the last one survives a crash.
#pragma once

#include <array>
#include <cstdint>

namespace ulpfuzz::probe {

struct Launch {
  // The hash of the whole name, since the stored name may be truncated.
  std::uint64_t name_hash;
  std::array<std::uint32_t, 3> grid;
  std::array<std::uint32_t, 3> block;
  std::uint32_t shared_bytes;
  std::array<char, 2012> name;
};

struct LaunchLog {
  struct Call {
    // Past the capacity, each launch overwrites the last.
    std::uint32_t count;
    std::array<Launch, 32> launches;
  };

  // Which of `calls` is running, or -1 while the worker prepares inputs or reads results.
  std::int32_t current;
  // CUPTI has shut itself down.
  std::uint32_t is_lost;
  // A graph was replayed, whose kernels fire no callback.
  std::uint32_t has_graphs;
  std::array<Call, 64> calls;
};

}  // namespace ulpfuzz::probe
