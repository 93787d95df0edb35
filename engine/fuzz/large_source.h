// Gives calls of the large tier, one to a batch, so that one budget of memory holds.
#pragma once

#include "engine/fuzz/source.h"
#include "engine/generate/tiling.h"

namespace ulpfuzz {

class LargeSource : public Source {
 public:
  // See draw_large_case for `is_huge`.
  LargeSource(const Generator& generator, std::vector<const Binding*> bindings, bool is_huge,
              std::uint64_t seed)
      : generator_(generator), bindings_(std::move(bindings)), is_huge_(is_huge), random_(seed) {}

  std::optional<Batch> next() override {
    for (int i = 0; i < kTries && !bindings_.empty(); ++i) {
      const Binding& binding = *bindings_[random_.next() % bindings_.size()];
      if (auto test = draw_large_case(generator_, binding, is_huge_, random_))
        return Batch{{std::move(*test)}};
    }
    return std::nullopt;
  }

 private:
  // A draw mostly fails for an op that has no axis to repeat, or where there is too little memory.
  static constexpr int kTries = 50;

  const Generator& generator_;
  std::vector<const Binding*> bindings_;
  bool is_huge_;
  Random random_;
};

}  // namespace ulpfuzz
