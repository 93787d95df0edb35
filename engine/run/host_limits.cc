#include "engine/run/host_limits.h"

#include <sched.h>

#include <algorithm>
#include <fstream>
#include <string>

namespace ulpfuzz {
namespace {

// Enough for an input and an output of 2^32 half-precision elements, with room for temporaries.
constexpr std::int64_t kUsualLargeMemory = std::int64_t{32} << 30U;
// A job's share of the engine, and its four workers on one target.
constexpr std::int64_t kMemoryOfJob = std::int64_t{1} << 30U;
// Each of their workers holds a context there, of some hundred megabytes.
constexpr std::int64_t kJobsOnGpu = 4;

std::int64_t free_memory() {
  std::int64_t free = kUsualLargeMemory;
  std::ifstream table("/proc/meminfo");
  for (std::string word; table >> word;) {
    if (word == "MemAvailable:" && table >> free) free *= 1024;
  }
  if (std::int64_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit)
    free = std::min(free, limit);
  return free;
}

std::int64_t usable_cores() {
  cpu_set_t usable;
  std::int64_t cores = sched_getaffinity(0, sizeof usable, &usable) == 0 ? CPU_COUNT(&usable) : 1;
  // A container often sees every core of its host, and may use only a few.
  std::int64_t quota = 0;
  if (std::int64_t period = 0; std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period && period > 0)
    cores = std::min(cores, (quota + period - 1) / period);
  return cores;
}

}  // namespace

std::int64_t default_large_memory(std::int64_t cpu_targets) {
  return cpu_targets == 0 ? kUsualLargeMemory
                          : std::min(kUsualLargeMemory, free_memory() / 10 * 7 / cpu_targets);
}

std::int64_t default_jobs(const std::vector<TargetInfo>& targets) {
  std::int64_t jobs = std::min(usable_cores(), free_memory() / kMemoryOfJob / std::ssize(targets));
  for (const TargetInfo& target : targets) {
    if (target.is_cuda()) jobs = std::min(jobs, kJobsOnGpu * target.device_count);
  }
  return std::clamp<std::int64_t>(jobs, 1, kMostJobs);
}

}  // namespace ulpfuzz
