// The sources for APIs that nobody described: experiments that learn them, and cases of what was learned.
#pragma once

#include "engine/fuzz/counters.h"
#include "engine/fuzz/op_source.h"
#include "engine/learn/learning_queue.h"

namespace ulpfuzz {

// Each turn learns one API. An experiment depends on how the last one ended, so the source runs them itself.
class LearningSource : public Source {
 public:
  struct Costs {
    Cost experiment;
    Cost crash;
  };

  // Each API gets a copy of `prober`.
  LearningSource(LearningQueue& queue, Prober prober, Costs costs, Feedback& feedback, Counters& counters)
      : queue_(queue), prober_(std::move(prober)), costs_(costs), feedback_(feedback), counters_(counters) {}

  std::optional<Batch> next() override {
    api_ = queue_.take();
    return api_ == nullptr ? std::nullopt : std::optional(Batch{});
  }
  Cost settle(const Batch& /*batch*/, const std::vector<Evaluation>& /*evaluations*/) override {
    Prober prober = prober_;
    const Inference inference = learn_api(*api_, prober);
    queue_.add(api_->api, inference.descriptions);
    counters_.count_inference(api_->api, inference, prober.experiments, feedback_.cover(prober.features));
    return (prober.experiments + 1) * costs_.experiment + prober.crashes * costs_.crash;
  }

 private:
  LearningQueue& queue_;
  const Prober prober_;
  Costs costs_;
  Feedback& feedback_;
  Counters& counters_;
  const Surveyed* api_ = nullptr;
};

// Draws from the ops that any job has learned so far.
class LearnedSource : public OpSource {
 public:
  LearnedSource(Generator generator, const LearningQueue& queue, std::uint64_t seed, Feedback* feedback)
      : OpSource(std::move(generator), {}, seed, feedback), queue_(queue) {}

  std::optional<Batch> next() override {
    for (const Binding* binding : queue_.learned_since(adopted_)) {
      ++adopted_;
      adopt(*binding);
    }
    return OpSource::next();
  }

 protected:
  virtual void adopt(const Binding& binding) { add(binding); }

 private:
  const LearningQueue& queue_;
  std::size_t adopted_ = 0;
};

}  // namespace ulpfuzz
