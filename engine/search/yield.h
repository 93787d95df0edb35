// What a way of spending cost has paid lately.
#pragma once

#include <vector>

#include "engine/generate/random.h"
#include "engine/search/examiner.h"

namespace ulpfuzz {

// Gain over cost, with each trial counting for less as newer ones come.
class Yield {
 public:
  // It remembers about `memory` trials, and starts as if `gain` had come of `cost`, which never fades.
  Yield(double memory, double gain, double cost)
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

// Chooses among ways: each has its least share, and the rest goes in proportion to their yields.
class Odds {
 public:
  Odds(std::vector<double> least_shares, const Yield& start)
      : least_shares_(std::move(least_shares)), yields_(least_shares_.size(), start) {}

  void add(std::size_t way, double gain, Cost cost) { yields_[way].add(gain, cost); }

  [[nodiscard]] std::vector<double> shares() const {
    double left = 1;
    double total = 0;
    for (const double share : least_shares_) left -= share;
    for (const Yield& yield : yields_) total += yield.rate();
    std::vector<double> shares = least_shares_;
    for (std::size_t i = 0; i < shares.size(); ++i) shares[i] += left * yields_[i].rate() / total;
    return shares;
  }
  std::size_t pick(Random& random) const { return random.weighted(shares()); }

  void list_yields(std::vector<Yield*>& list) {
    for (Yield& each : yields_) list.push_back(&each);
  }

 private:
  std::vector<double> least_shares_;
  std::vector<Yield> yields_;
};

}  // namespace ulpfuzz
