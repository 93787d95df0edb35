#include "engine/fuzz/scheduler.h"

#include <utility>

namespace ulpfuzz {

void Scheduler::add_group(double weight) {
  shares_.add(weight);
  groups_.emplace_back();
}

void Scheduler::add(std::unique_ptr<Source> source, double weight) {
  groups_.back().shares.add(weight);
  groups_.back().members.push_back(std::move(source));
}

std::optional<Scheduler::Turn> Scheduler::next() {
  Turn turn;
  const auto member_has_batch = [&](std::size_t member) {
    turn.member = member;
    turn.source = groups_[turn.group].members[member].get();
    std::optional<Batch> batch = turn.source->next();
    if (!batch) return false;
    turn.batch = std::move(*batch);
    return true;
  };
  const auto group_has_batch = [&](std::size_t group) {
    turn.group = group;
    return groups_[group].shares.offer(member_has_batch).has_value();
  };
  if (!shares_.offer(group_has_batch)) return std::nullopt;
  for (const SampledCase& sampled : turn.batch) turn.advance += least_cost(sampled.test);
  charge(turn, turn.advance);
  return turn;
}

void Scheduler::charge(const Turn& turn, Cost cost) {
  shares_.charge(turn.group, cost);
  groups_[turn.group].shares.charge(turn.member, cost);
}

void Scheduler::settle(const Turn& turn, const std::vector<Evaluation>& evaluations) {
  charge(turn, turn.source->settle(turn.batch, evaluations) - turn.advance);
  for (Source* observer : turn.source->observers) observer->observe(turn.batch, evaluations);
}

}  // namespace ulpfuzz
