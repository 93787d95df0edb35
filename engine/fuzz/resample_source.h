// Runs the programs of an OpSource's last batch again on new values. That costs about half of a new case, and
// a hundredth where the target compiles each program. A program that ends a worker is not run again.
#pragma once

#include <deque>

#include "engine/fuzz/op_source.h"

namespace ulpfuzz {

class ResampleSource : public Source {
 public:
  // The runs are charged to the ops of `origin`, which this source observes.
  ResampleSource(OpSource& origin, std::uint64_t seed) : origin_(origin), random_(seed) {
    origin.observers.push_back(this);
  }

  std::optional<Batch> next() override;
  Cost settle(const Batch& batch, const std::vector<Evaluation>& evaluations) override;
  void observe(const Batch& batch, const std::vector<Evaluation>& evaluations) override;

 private:
  struct Queued {
    std::shared_ptr<const TestCase> test;
    Length length;
    Cost row_length;
    int rows_left;
  };

  // False where the program takes no new values.
  bool add_row(const Queued& queued, Batch& batch);

  OpSource& origin_;
  Random random_;
  std::deque<Queued> queue_;
};

}  // namespace ulpfuzz
