// Judges a result that the user already has against a function of theirs. No worker is started.
#pragma once

#include "core/spec/catalog.h"
#include "engine/results/script_results.h"
#include "oracles/policy.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

// A ResultJudge answers one question, on one thread.
class ResultJudge {
 public:
  // `arithmetic` lists the precision flags that tolerance/arithmetic.h reads.
  ResultJudge(const std::string& library, const std::string& version,
              const std::vector<std::string>& arithmetic);

  // Returns the settings for backends/worker/torch_tracer.py, as JSON.
  [[nodiscard]] std::string setup() const;
  // `trace` is a recording of the function on `inputs`, which returned `own`. Throws Untraceable.
  CallVerdict by_formula(const std::string& trace, const std::vector<SharedTensor>& inputs,
                         std::vector<Tensor> results, std::vector<Tensor> own);

 private:
  Catalog catalog_;
  TargetInfo target_;
};

// Judges results that have no formula. `json` is the comparison of backends/worker/torch_kernel_twin.py, and
// names `tensors` by their numbers.
CallVerdict judge_by_replay(const std::string& json, const std::vector<Tensor>& tensors);

}  // namespace ulpfuzz
