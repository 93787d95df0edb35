// Gives valid calls with one argument spoiled, of the library's own described and learned APIs.
#pragma once

#include "engine/fuzz/learning_sources.h"

namespace ulpfuzz {

// Near misses are cheap and judge no values, so they are also limited to a part of the calls that it
// observes.
class NearMissSource final : public LearnedSource {
 public:
  NearMissSource(const Generator& valid, const std::vector<const Binding*>& described,
                 const LearningQueue& queue, std::uint64_t seed)
      : LearnedSource(spoiling(valid), queue, seed, nullptr) {
    for (const Binding* binding : described) adopt(*binding);
  }

  std::optional<Batch> next() override {
    // There must be room for a whole batch, so that the limit holds whenever the campaign ends.
    if (static_cast<double>(given_ + kBatchCases) > kMostPerCall * static_cast<double>(observed_))
      return std::nullopt;
    std::optional<Batch> batch = LearnedSource::next();
    given_ += batch ? batch->size() : kBatchCases;
    return batch;
  }
  void observe(const Batch& batch, const std::vector<Evaluation>& /*evaluations*/) override {
    observed_ += batch.size();
  }

 private:
  static constexpr double kMostPerCall = 0.08;

  static Generator spoiling(Generator spoiled) {
    spoiled.plan_weights.assign(static_cast<std::size_t>(Plan::kNearMiss), 0);
    spoiled.plan_weights.push_back(1);
    spoiled.max_elements = std::min(spoiled.max_elements, kLongestShort);
    return spoiled;
  }
  void adopt(const Binding& binding) override {
    if (binding.api.starts_with(generator.dialect().api_prefix)) add(binding);
  }

  std::size_t given_ = 0;
  std::size_t observed_ = 0;
};

}  // namespace ulpfuzz
