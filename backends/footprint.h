// How much memory a process holds.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace ulpfuzz {

// In bytes. Both are 0 for a process that has ended.
struct Footprint {
  // Resident memory that is neither shared nor backed by a file.
  std::int64_t own = 0;
  // Writable memory, touched or not. A worker's memory limit applies to this.
  std::int64_t reserved = 0;
};

Footprint footprint_of(pid_t process);

}  // namespace ulpfuzz
