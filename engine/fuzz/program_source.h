// The source of generated programs for one target that compiles. Each turn grows, runs and triages one.
#pragma once

#include "engine/fuzz/search.h"
#include "engine/fuzz/source.h"
#include "engine/programs/shrink.h"

namespace ulpfuzz {

class ProgramSource : public Source {
 public:
  ProgramSource(Search& search, std::size_t target, int job, std::uint64_t seed);

  // A step depends on how the last one ran, so the source makes its calls itself.
  std::optional<Batch> next() override;
  Cost settle(const Batch& batch, const std::vector<Evaluation>& evaluations) override;

 private:
  void run_one();
  void triage(programs::Miscompilation failure);
  // Lists the targets that fail and pass the shrunk program.
  void try_on_targets(Finding& finding, const programs::Miscompilation& failure);

  Search& search_;
  std::size_t target_;
  int job_;
  Random random_;
  programs::TargetRunner runner_;
  bool has_patterns_ = false;
};

}  // namespace ulpfuzz
