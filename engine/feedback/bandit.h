// Tracks the recent gain for the cost of each alternative, and chooses among the alternatives by it.
#pragma once

#include <vector>

#include "core/cases/random.h"
#include "engine/run/executor.h"

namespace ulpfuzz {

// Gain over cost, with each test case counting for less as newer ones come.
class RewardRate {
 public:
  // It remembers about `memory` test cases, and starts as if `gain` had come of `cost`, which never fades.
  RewardRate(double memory, double gain, double cost)
      : decay_(1 - 1 / memory), prior_gain_(gain), prior_cost_(cost) {}

  void add(double gain, Cost cost) {
    gain_ = gain_ * decay_ + gain;
    cost_ = cost_ * decay_ + static_cast<double>(cost);
  }
  [[nodiscard]] double rate() const { return (gain_ + prior_gain_) / (cost_ + prior_cost_); }

  using Sums = std::array<double, 2>;
  [[nodiscard]] Sums sums() const { return {gain_, cost_}; }
  void recall(const Sums& sums) { std::tie(gain_, cost_) = std::pair(sums[0], sums[1]); }

 private:
  double decay_;
  double prior_gain_;
  double prior_cost_;
  double gain_ = 0;
  double cost_ = 0;
};

// Each arm has its least share, and the rest is split in proportion to the arms' reward rates.
class Bandit {
 public:
  Bandit(std::vector<double> least_shares, const RewardRate& start)
      : least_shares_(std::move(least_shares)), rates_(least_shares_.size(), start) {}

  void add(std::size_t arm, double gain, Cost cost) { rates_[arm].add(gain, cost); }

  std::size_t pick(Random& random) const {
    double left = 1;
    double total = 0;
    for (const double share : least_shares_) left -= share;
    for (const RewardRate& reward_rate : rates_) total += reward_rate.rate();
    std::vector<double> shares = least_shares_;
    for (std::size_t i = 0; i < shares.size(); ++i) shares[i] += left * rates_[i].rate() / total;
    return random.weighted(shares);
  }

  void list_rates(std::vector<RewardRate*>& list) {
    for (RewardRate& each : rates_) list.push_back(&each);
  }

 private:
  std::vector<double> least_shares_;
  std::vector<RewardRate> rates_;
};

}  // namespace ulpfuzz
