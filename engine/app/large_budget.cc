#include "engine/app/large_budget.h"

#include <algorithm>
#include <fstream>
#include <string>

namespace ulpfuzz {

std::int64_t default_large_memory(std::int64_t cpu_targets) {
  // Enough for an input and an output of 2^32 half-precision elements, with room for temporaries.
  constexpr std::int64_t kUsual = std::int64_t{32} << 30U;
  if (cpu_targets == 0) return kUsual;
  std::int64_t free = kUsual;
  std::ifstream table("/proc/meminfo");
  for (std::string word; table >> word;) {
    if (word == "MemAvailable:" && table >> free) free *= 1024;
  }
  if (std::int64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit)
    free = std::min(free, limit);
  return std::min(kUsual, free / 10 * 7 / cpu_targets);
}

}  // namespace ulpfuzz
