// Runs the learner's experiments on one target, and counts their cost.
#pragma once

#include <chrono>

#include "backends/target.h"
#include "engine/learn/candidate.h"

namespace ulpfuzz {

struct ProbeResult {
  // Set if the call returned.
  std::optional<Returned> returned;
  // The library's error message, if the call did not return.
  std::string message;
  // The number of features that no earlier call had.
  std::size_t new_features = 0;

  explicit operator bool() const { return returned.has_value(); }
};

class Prober {
 public:
  // With `minds_clock`, the prober gives up on an API whose calls are slow, so runs are not reproducible.
  Prober(Target& target, const Dialect& dialect, bool minds_clock = false)
      : target_(target), dialect_(dialect), minds_clock_(minds_clock) {}

  // Once the API has crashed too often, every program is refused without being run. Throws Interrupted.
  ProbeResult run(const Program& program);
  ProbeResult run(const Candidate& candidate, const Setting& setting);
  ProbeResult run(const Candidate& candidate) { return run(candidate, candidate.example()); }

  [[nodiscard]] const Dialect& dialect() const { return dialect_; }

  std::int64_t experiments = 0;
  std::int64_t crashes = 0;
  Features features;

 private:
  Target& target_;
  const Dialect& dialect_;
  bool minds_clock_;
  std::chrono::microseconds overtime_{};
  // On a GPU, the `hash_of_kernels` of each program that has run.
  std::set<std::size_t> built_;
};

}  // namespace ulpfuzz
