// Reads the operands of an x86-64 comparison that is about to run. Safe in a signal handler.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

namespace ulpfuzz::probe {

struct Operands {
  double left = 0;
  double right = 0;
  bool is_real = false;
};

// `code` is the instruction's bytes with no breakpoint in them, and `address` is where it runs. `context` is
// the handler's. The result is empty where the operands cannot be a threshold and an argument: they are
// equal, or they are integers that are both tiny, or one is as large as an address.
std::optional<Operands> compared_operands(const std::uint8_t* code, std::size_t size, std::uintptr_t address,
                                          const void* context);

}  // namespace ulpfuzz::probe
