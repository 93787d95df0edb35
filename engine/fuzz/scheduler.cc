#include "engine/fuzz/scheduler.h"

#include <utility>

namespace ulpfuzz {

void Scheduler::add_group(double weight) {
  shares_.add(weight);
  groups_.emplace_back();
}

void Scheduler::add(std::unique_ptr<Source> source, double weight) {
  groups_.back().shares.add(weight);
  groups_.back().members.push_back({std::move(source)});
}

std::optional<Scheduler::Turn> Scheduler::next() {
  const auto member_has_batch = [&](std::size_t member) {
    member_ = member;
    draw_ahead();
    return current().drawn.has_value();
  };
  const auto group_has_batch = [&](std::size_t group) {
    group_ = group;
    return groups_[group].shares.offer(member_has_batch).has_value();
  };
  if (!shares_.offer(group_has_batch)) return std::nullopt;
  return Turn{current().source.get(), *std::exchange(current().drawn, std::nullopt)};
}

void Scheduler::draw_ahead() {
  if (!current().drawn) current().drawn = current().source->next();
}

void Scheduler::settle(const Batch& batch, const std::vector<Evaluation>& evaluations) {
  const Cost cost = current().source->settle(batch, evaluations);
  shares_.charge(group_, cost);
  groups_[group_].shares.charge(member_, cost);
  for (Source* observer : current().source->observers) observer->observe(batch, evaluations);
}

}  // namespace ulpfuzz
