// The search on a target that builds graphs. That takes seconds, so one graph holds many cases, and runs over
// new data many times.
#pragma once

#include "engine/search/scheduler.h"

namespace ulpfuzz {

class Rounds {
 public:
  Rounds(Scheduler& scheduler, const Generator& generator, std::uint64_t seed)
      : scheduler_(scheduler), generator_(generator), random_(seed) {}

  // The last batch with new values in its tensors, or when that has had its rounds, a new one.
  std::vector<Scheduler::Ticket> next();
  // After a crash, which every later round would repeat.
  void abandon() { rounds_left_ = 0; }

 private:
  Scheduler& scheduler_;
  const Generator& generator_;
  Random random_;
  std::vector<Scheduler::Ticket> batch_;
  int rounds_left_ = 0;
};

}  // namespace ulpfuzz
