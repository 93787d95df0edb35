// The search on a target that traces or compiles each new form of a call. That costs as much as hundreds of
// calls, so a form is run again and again on new values.
#pragma once

#include <deque>

#include "engine/search/scheduler.h"

namespace ulpfuzz {

class Refills {
 public:
  Refills(Scheduler& scheduler, const Generator& generator, Cost form_cost, std::uint64_t seed)
      : scheduler_(scheduler), generator_(generator), form_cost_(form_cost), random_(seed) {}

  // The forms that have credit left, with new values, and a few from the scheduler if there is room.
  std::vector<Scheduler::Ticket> next();
  // A form that no target returned for, or that ended a worker, gets no more.
  void settle(const Scheduler::Ticket& ticket, const Exam& exam);

 private:
  Scheduler& scheduler_;
  const Generator& generator_;
  Cost form_cost_;
  Random random_;
  std::deque<Scheduler::Ticket> due_;
};

}  // namespace ulpfuzz
