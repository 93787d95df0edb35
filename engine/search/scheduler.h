// Decides what one job tries next. Ops share the cost by the guide's weights, and long cases get a fixed
// part of each share.
#pragma once

#include <optional>
#include <vector>

#include "engine/search/guide.h"

namespace ulpfuzz {

// A round trip to a worker is then a few percent of a batch, and a crash reruns little.
inline constexpr std::size_t kBatchTrials = 48;
// Bounds the memory of a batch of long cases.
inline constexpr Cost kBatchCost = 25'000;

class Scheduler {
 public:
  struct Ticket {
    Trial trial;
    std::size_t arm = 0;
    Origin origin;
    // The same call was made lately.
    bool is_repeat = false;
    // What may yet be spent on its form with other values. See refills.h.
    Cost refill_credit = 0;
    // Where the trial is this one but for its tensors.
    std::shared_ptr<const Trial> form;
  };

  // With no guide, every trial is fresh and the shares are equal.
  Scheduler(const Generator& generator, const std::vector<const Binding*>& bindings, std::uint64_t seed,
            Guide* guide = nullptr);

  // Its op starts level with the others.
  void add(const Binding& binding);

  // Empty once no binding can be drawn within the generator's limits.
  std::optional<Ticket> next();
  // Charges what a ticket's exam cost, and notes whether every target refused its kind of call.
  void settle(const Ticket& ticket, const Exam& exam);
  // Ahead of the exam, so that the next ticket is another op's.
  void charge(const Ticket& ticket, Cost cost) { arms_[ticket.arm].charge(ticket.origin.length, cost); }
  // Whether the same call was made lately. Notes that it is made now.
  bool is_repeat(const Trial& trial);

 private:
  struct Entry {
    const Binding* binding;
    bool was_drawn = false;
    int misses = 0;
  };

  // One op.
  struct Arm {
    const Op* op;
    std::vector<Entry> entries;
    double weight = 1;
    // Cost over weight. The arm that has spent least goes next.
    double spent = 0;
    Cost short_cost = 0;
    Cost long_cost = 0;

    void charge(Length length, Cost cost) {
      (length == Length::kLong ? long_cost : short_cost) += cost;
      spent += static_cast<double>(cost) / weight;
    }
  };

  // Null where no arm has a binding left.
  Arm* arm_in_turn();
  std::optional<Trial> draw_fresh(Arm& arm, Length length);
  std::optional<Trial> draw_mutant(const Arm& arm, const Origin& origin);
  [[nodiscard]] bool is_always_refused(const Trial& trial) const;

  const Generator& generator_;
  Guide* guide_;
  Random random_;
  std::vector<Arm> arms_;
  std::map<const Op*, std::size_t> arm_of_;
  // The arm being drawn from, until it has spent this much.
  std::size_t turn_ = 0;
  double turn_ends_at_ = 0;
  double least_spent_ = 0;
  // For a binding and a kind of derivative or twin: refusals so far, or -1 once one has returned.
  std::map<std::pair<const Binding*, int>, int> refusals_;
  // Hashes of recent calls. A new one overwrites an old, so memory stays flat.
  std::vector<std::uint64_t> recent_;
};

}  // namespace ulpfuzz
