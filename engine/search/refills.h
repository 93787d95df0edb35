// Runs the form of a call again on new values. That takes a fraction of what a new form does to draw, and
// where a target traces or compiles each form, a hundredth.
#pragma once

#include <deque>

#include "engine/search/scheduler.h"

namespace ulpfuzz {

class Refills {
 public:
  // `form_cost` is what a target pays for a new form. Where that is 0, refills go by the word of `guide`, and
  // without one there are none.
  Refills(Scheduler& scheduler, const Generator& generator, const Guide* guide, Cost form_cost,
          std::uint64_t seed)
      : scheduler_(scheduler), generator_(generator), guide_(guide), form_cost_(form_cost), random_(seed) {}

  // The forms that have credit left, with new values, and then the scheduler's if there is room.
  std::vector<Scheduler::Ticket> next(std::size_t most);
  // A form that no target returned for, or that ended a worker, gets no more.
  void settle(const Scheduler::Ticket& ticket, const Exam& exam);

 private:
  struct Due {
    std::shared_ptr<const Trial> form;
    std::size_t arm = 0;
    Length length = Length::kShort;
    Cost credit = 0;
    // Of one refill.
    Cost cost = 0;
  };

  void add_refills(const Due& due, std::vector<Scheduler::Ticket>& batch);
  Cost credit_for(const Scheduler::Ticket& ticket);

  Scheduler& scheduler_;
  const Generator& generator_;
  const Guide* guide_;
  Cost form_cost_;
  Random random_;
  std::deque<Due> due_;
};

}  // namespace ulpfuzz
