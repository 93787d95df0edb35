// The worker's end of the ring of hits.
#pragma once

#include "backends/probe/shared_memory.h"

namespace ulpfuzz::probe {

struct HitLog {
  HitRing* ring = nullptr;
  // Points to the index of the call that the worker last started.
  std::int64_t* call = nullptr;

  // Safe in a signal handler, and from any thread or child process.
  void add(Hit::Kind kind, std::uint16_t region, std::uint32_t place, std::uint32_t amount = 0,
           double left = 0, double right = 0) const;
};

}  // namespace ulpfuzz::probe
