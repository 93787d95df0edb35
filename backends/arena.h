// The memory that the engine shares with one worker: a progress mark, each program's operands between
// guard bytes, and after them the outputs.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/shared_mapping.h"
#include "core/program/program.h"

namespace ulpfuzz {

// On each side of a storage lie two of the widest vectors. This size keeps the 64-byte alignment of a
// library's own allocations, on which its choice of kernel may depend.
inline constexpr std::size_t kGuardBytes = 128;

// A storage with its guards, as a byte offset and a count of elements.
struct Region {
  std::size_t start = 0;
  std::int64_t count = 0;
};

inline std::int64_t guard_count(DType dtype) {
  return static_cast<std::int64_t>(kGuardBytes / size_of(dtype));
}

class Arena {
 public:
  explicit Arena(std::size_t size) : size_(size) { clear(); }

  [[nodiscard]] int descriptor() const { return memory_.descriptor(); }

  void clear();
  // Lays out a program's operands after those already placed. Operands that share storage get the same
  // region.
  std::vector<Region> place(const Program& program);
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t used() const { return used_; }

  // Which call of the batch the worker last started, or -1.
  [[nodiscard]] std::int64_t started() const;
  // Finds the first element of each storage that changed although no written operand holds it.
  [[nodiscard]] std::vector<Damage> damage(const Program& program, const std::vector<Region>& regions) const;
  // Empty where the range is not inside the arena.
  [[nodiscard]] std::span<const std::byte> bytes(std::size_t start, std::size_t size) const;

 private:
  std::size_t size_;
  SharedMapping memory_{size_};
  std::byte* base_ = memory_.as<std::byte>();
  std::size_t used_ = 0;
  // Where the outputs end, which only the worker's reply tells.
  mutable std::size_t read_up_to_ = 0;
};

}  // namespace ulpfuzz
