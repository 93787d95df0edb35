// How much memory a process holds.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace ulpfuzz {

// In bytes. Both are 0 for a process that has ended.
struct Footprint {
  // Resident, and neither a file's nor shared.
  std::int64_t own = 0;
  // Writable, touched or not, which is what a worker's limit counts.
  std::int64_t reserved = 0;
};

Footprint footprint_of(pid_t process);

}  // namespace ulpfuzz
