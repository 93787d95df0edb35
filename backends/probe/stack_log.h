// The native stack of a call that a signal killed, in memory that the engine shares with a worker.
#pragma once

#include <array>
#include <cstdint>

namespace ulpfuzz::probe {

struct StackLog {
  struct Frame {
    // Of the function's start, from where its object is loaded.
    std::uint64_t offset;
    // Each is cut short where it does not fit. Only an exported function has a symbol.
    std::array<char, 128> object;
    std::array<char, 1024> symbol;
  };

  std::uint32_t count;
  // From the innermost.
  std::array<Frame, 16> frames;
};

}  // namespace ulpfuzz::probe
