// Compares ways of making test cases by the distinct causes that each finds for its cost.
#pragma once

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>
#include <vector>

#include "oracles/judge.h"

namespace ulpfuzz {

// An op's first cases find more for their cost than anything that feedback suggests. So leads and the causes
// of other ops count only after this many, and a short campaign does not lose to a blind one.
inline constexpr std::int64_t kFirstCasesOfOp = 80;

// Causes come ever more rarely as a campaign goes on, and the arms start at different times. So an arm's
// causes are held against the number that it would have found at the rate of all arms in the same moments.
// Jobs share one object.
class CauseRates {
 public:
  // No arm's factor leaves this range, so none is starved.
  static constexpr double kLeastFactor = 0.25;
  static constexpr double kMostFactor = 4;

  // Each arm starts as if it had found `prior` causes at the common rate, so one lucky case moves it little.
  explicit CauseRates(double prior = 6) : prior_(prior) {}

  // Arms are numbered from 0.
  void add(std::size_t arm, double causes, Cost cost) {
    const std::lock_guard lock(mutex_);
    arms_.resize(std::max(arms_.size(), arm + 1));
    arms_[arm].recent_cost += static_cast<double>(cost);
    if (causes == 0) return;
    const double all = std::transform_reduce(arms_.begin(), arms_.end(), 0.0, std::plus{},
                                             [](const Arm& each) { return each.recent_cost; });
    const double fading = std::pow(1 - 1 / kRememberedCauses, causes);
    for (Arm& each : arms_) {
      each.found *= fading;
      each.expected = each.expected * fading + causes * each.recent_cost / all;
      each.recent_cost *= std::pow(kCostKeptPerCause, causes);
    }
    arms_[arm].found += causes;
  }

  // The arm's share of the cost should be this many times its usual one.
  [[nodiscard]] double factor(std::size_t arm) const {
    const std::lock_guard lock(mutex_);
    if (arm >= arms_.size()) return 1;
    const double ratio = (arms_[arm].found + prior_) / (arms_[arm].expected + prior_);
    // Where the causes fall off with the cost, as they do, the best split follows a power above 1.
    return std::clamp(ratio * ratio, kLeastFactor, kMostFactor);
  }

 private:
  static constexpr double kRememberedCauses = 100;
  static constexpr double kCostKeptPerCause = 0.7;

  struct Arm {
    double found = 0;
    double expected = 0;
    double recent_cost = 0;
  };

  mutable std::mutex mutex_;
  std::vector<Arm> arms_;
  double prior_;
};

}  // namespace ulpfuzz
