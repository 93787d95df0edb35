// Gives valid calls with one argument spoiled, of the library's own described and learned APIs.
#pragma once

#include "engine/fuzz/learning_sources.h"

namespace ulpfuzz {

// Near misses judge no values, so they are limited to a part of the calls that the source observes. Most are
// cheap. A near miss that crashes or runs out of time is not, and counts as many calls against the limit.
class NearMissSource final : public LearnedSource {
 public:
  NearMissSource(const Generator& valid, const std::vector<const Binding*>& described,
                 const LearningQueue& queue, std::uint64_t seed)
      : LearnedSource(spoiling(valid), queue, seed, nullptr) {
    for (const Binding* binding : described) adopt(*binding);
  }

  std::optional<Batch> next() override {
    // There must be room for a whole batch, so that the limit holds whenever the campaign ends.
    if (credit_ < kBatchCases) return std::nullopt;
    std::optional<Batch> batch = LearnedSource::next();
    credit_ -= static_cast<double>(batch ? batch->size() : kBatchCases);
    return batch;
  }
  Cost settle(const Batch& batch, const std::vector<Evaluation>& evaluations) override {
    const Cost cost = LearnedSource::settle(batch, evaluations);
    credit_ -= static_cast<double>(cost) / kCostOfOneMore;
    return cost;
  }
  void observe(const Batch& batch, const std::vector<Evaluation>& /*evaluations*/) override {
    credit_ += kMostPerCall * static_cast<double>(batch.size());
  }

 private:
  static constexpr double kMostPerCall = 0.08;
  // A near miss counts as 1 + cost / kCostOfOneMore calls. In the long run, near misses then cost at most 200
  // for each observed call, which is about the cost of a short call.
  static constexpr double kCostOfOneMore = 2500;

  static Generator spoiling(Generator spoiled) {
    spoiled.plan_weights.assign(static_cast<std::size_t>(Plan::kNearMiss), 0);
    spoiled.plan_weights.push_back(1);
    spoiled.max_elements = std::min(spoiled.max_elements, kLongestShort);
    return spoiled;
  }
  void adopt(const Binding& binding) override {
    if (binding.api.starts_with(generator.dialect().api_prefix)) add(binding);
  }

  // How many near misses may still be given.
  double credit_ = 0;
};

}  // namespace ulpfuzz
