// The native stack of a call that a signal killed, in memory that the engine shares with a worker.
#pragma once

#include <array>
#include <cstdint>

namespace ulpfuzz::probe {

struct StackLog {
  struct Frame {
    // The function's start, relative to its object's load address.
    std::uint64_t offset;
    // Both names are truncated to fit. Only an exported function has a symbol.
    std::array<char, 128> object;
    std::array<char, 1024> symbol;
  };

  std::uint32_t count;
  // Innermost first.
  std::array<Frame, 16> frames;
};

}  // namespace ulpfuzz::probe
