// Weighted fair sharing of counted cost. Every budget of the search is kept in this way.
#pragma once

#include <algorithm>
#include <limits>
#include <numeric>

#include "engine/run/executor.h"

namespace ulpfuzz {

// The member with the least cost over its weight goes next. On a tie, the member that was added first does.
class FairShares {
 public:
  // Members are numbered from 0. A new member starts level with the last one chosen.
  void add(double weight) { members_.push_back({weight, level_}); }
  void remove(std::size_t member) { members_[member].spent = kRemoved; }
  // From now on, the member has this many times the weight that it was added with.
  void scale(std::size_t member, double factor) { members_[member].factor = factor; }
  void charge(std::size_t member, Cost cost) {
    members_[member].spent += static_cast<double>(cost) / (members_[member].weight * members_[member].factor);
  }

  // Empty once every member has been removed.
  std::optional<std::size_t> next() {
    const auto least = std::ranges::min_element(members_, {}, &Member::spent);
    if (least == members_.end() || least->spent == kRemoved) return std::nullopt;
    level_ = least->spent;
    return least - members_.begin();
  }

  // Offers the turn to each member in order, until `takes_turn` is true of one. Those that decline lose the
  // share that they did not use, so that a member cannot save up for a burst.
  std::optional<std::size_t> offer(const std::function<bool(std::size_t)>& takes_turn) {
    std::vector<std::size_t> order(members_.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](std::size_t member) { return members_[member].spent; });
    for (const std::size_t member : order) {
      if (members_[member].spent == kRemoved || !takes_turn(member)) continue;
      level_ = members_[member].spent;
      for (Member& each : members_) each.spent = std::max(each.spent, level_);
      return member;
    }
    return std::nullopt;
  }

 private:
  static constexpr double kRemoved = std::numeric_limits<double>::infinity();
  struct Member {
    double weight;
    double spent;
    double factor = 1;
  };
  std::vector<Member> members_;
  double level_ = 0;
};

}  // namespace ulpfuzz
