// The memory that a worker's probe shares with the engine. A worker may have corrupted any of it.
#pragma once

#include <array>
#include <cstdint>

namespace ulpfuzz::probe {

inline constexpr std::uint8_t kBreakpoint = 0xcc;

struct Hit {
  enum class Kind : std::uint16_t {
    kNone,
    kBlock,     // `place` is its address in the object. `amount` is 1 for a function's entry.
    kFunction,  // The function at `place` has `amount` blocks.
    kCounter,   // Counter number `place` reached bucket `amount`.
    // Some call of the batch hit a new counter, in an object that is too large to scan after every call.
    kUnattributed,
    kBody,  // The function at `place` has the hash `amount`.
    // The comparison at `place` had the operands `left` and `right`. `amount` is 1 if they are floats.
    kComparison,
  };
  // Written last, so that a reader never sees a partial hit.
  Kind kind = Kind::kNone;
  // A position in the Directory.
  std::uint16_t region = 0;
  // A position in the batch.
  std::int32_t call = 0;
  std::uint32_t place = 0;
  std::uint32_t amount = 0;
  double left = 0;
  double right = 0;
};

// One worker's hits, as a ring. It outlives the worker, so a crash loses none.
struct HitRing {
  // This is over ten times what a campaign's first batch logs. Hits are dropped while the ring is full.
  static constexpr std::uint64_t kCapacity = std::uint64_t{1} << 19U;
  std::uint64_t written;
  std::uint64_t read;
  std::array<Hit, kCapacity> hits;
};

// The start of a target's store: the memory that all its probed workers share, past and present.
struct Directory {
  struct Region {
    enum class Kind : std::uint32_t { kCode, kGcov, kEightBit };
    Kind kind;
    // Distinguishes an object's regions of the same kind, and a file from its replacement.
    std::uint64_t key;
    std::uint64_t start;
    std::uint64_t size;
    // In a copy of code, this is the address of the first byte in its object.
    std::uint64_t first_place;
    std::array<char, 4096> path;
  };
  static constexpr std::uint32_t kCapacity = 256;
  std::uint32_t count;
  std::array<Region, kCapacity> regions;
};

}  // namespace ulpfuzz::probe
