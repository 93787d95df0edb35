// The memory that the engine shares with one worker: a progress mark, each call's buffers between
// guard bytes, and after them the outputs.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "backends/shared_mapping.h"
#include "engine/call/call.h"

namespace ulpfuzz {

// On each side of a buffer: two of the widest vectors. It keeps the 64-byte alignment of a library's
// own allocations, on which its choice of kernel may depend.
inline constexpr std::size_t kGuardBytes = 128;

// A buffer's storage with its guards, as a byte offset and a count of elements.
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
  // Lays out a call's buffers after those already placed.
  std::vector<Region> place(const Call& call);
  [[nodiscard]] std::size_t size() const { return size_; }
  [[nodiscard]] std::size_t used() const { return used_; }

  // Which call of the batch the worker last started, or -1.
  [[nodiscard]] std::int64_t started() const;
  // The first byte that changed in each buffer, where the call had no right to write.
  [[nodiscard]] std::vector<Damage> damage(const Call& call, const std::vector<Region>& regions) const;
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
