// Gives those cases of another library's last batch that the generator's library has an API for.
#pragma once

#include <utility>

#include "engine/fuzz/source.h"

namespace ulpfuzz {

class FollowerSource : public Source {
 public:
  explicit FollowerSource(const Generator& generator) : generator_(generator) {}

  std::optional<Batch> next() override {
    return pending_.empty() ? std::nullopt : std::optional(std::exchange(pending_, {}));
  }
  void observe(const Batch& batch, const std::vector<Evaluation>& /*evaluations*/) override {
    pending_.clear();
    for (const SampledCase& sampled : batch) {
      // One program always gets the same API, which is then compiled once.
      Random random(compile_key(sampled.test.program));
      if (std::optional<TestCase> test = in_other_library(generator_, sampled.test, random))
        pending_.push_back({std::move(*test), {.length = sampled.lineage.length}, sampled.is_repeat});
    }
  }

 private:
  const Generator& generator_;
  Batch pending_;
};

}  // namespace ulpfuzz
