// A result that the user has already, held to a function of theirs. It starts no worker.
#pragma once

#include "engine/report/script_report.h"
#include "engine/spec/catalog.h"
#include "tolerance/profile.h"

namespace ulpfuzz {

// For one question and one thread.
class ResultJudge {
 public:
  // `arithmetic` has the words that tolerance/arithmetic.h reads.
  explicit ResultJudge(const std::vector<std::string>& arithmetic);

  // What backends/worker/torch_tracer.py needs to be told, as JSON.
  [[nodiscard]] std::string setup() const;
  // `trace` is a recording of the function on `inputs`, which returned `own`. Throws Untraceable.
  CallVerdict by_formula(const std::string& trace, const std::vector<SharedTensor>& inputs,
                         std::vector<Tensor> results, std::vector<Tensor> own);
  // `model` is the function's result in float64, and `spread` how far it strays from that in the inputs'
  // dtypes.
  [[nodiscard]] CallVerdict by_model(const std::vector<SharedTensor>& inputs, Tensor result, Tensor model,
                                     Tensor spread) const;

 private:
  Catalog catalog_;
  Profile profile_;
};

}  // namespace ulpfuzz
