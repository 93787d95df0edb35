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
  // `model` is the function's result in float64. `spread` is how far the function strays from `model` when it
  // runs in the inputs' dtypes.
  [[nodiscard]] CallVerdict by_model(const std::vector<SharedTensor>& inputs, Tensor result, Tensor model,
                                     Tensor spread) const;

 private:
  [[nodiscard]] Policy policy_for(OracleName oracle, std::size_t results) const;

  Catalog catalog_;
  TargetInfo target_;
};

}  // namespace ulpfuzz
