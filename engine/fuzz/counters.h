// The running counts of one library's search, which all jobs add to.
#pragma once

#include <mutex>

#include "engine/fuzz/source.h"
#include "engine/learn/learner.h"
#include "engine/results/results.h"

namespace ulpfuzz {

class Counters {
 public:
  explicit Counters(Results start) : results_(std::move(start)), backward_passes_(results_.targets.size()) {}

  // `added` holds the features that were new, and `seconds` is the time since the campaign began.
  void count(const SampledCase& sampled, const Evaluation& evaluation, const Features& added, double seconds);
  void count_inference(const std::string& api, const Inference& inference, std::int64_t experiments,
                       const Features& added);
  // Counts one generated program, with the verdict on each of its calls.
  void count_program(const std::string& api, const std::vector<CompiledVerdict>& verdicts,
                     std::size_t target);
  void add_gap(Unjudged gap);
  // Has a gap for each target on which no backward pass works, which would otherwise pass unjudged.
  [[nodiscard]] Results results() const;

 private:
  struct BackwardPasses {
    bool has_returned = false;
    // This stops growing once a backward pass has returned.
    std::set<const Op*> refused;
    std::string first_refusal;
  };

  // The lock is held for both.
  void count_blocks(const std::string& api, const Features& added);
  void count_backward_pass(const TestCase& test, const Evaluation& evaluation);

  mutable std::mutex mutex_;
  Results results_;
  // One for each target.
  std::vector<BackwardPasses> backward_passes_;
};

}  // namespace ulpfuzz
