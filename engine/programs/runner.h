// Runs listings on one target that compiles, and has their calls judged.
#pragma once

#include "engine/programs/writer.h"
#include "engine/run/target_pool.h"

namespace ulpfuzz::programs {

struct Trial {
  // One for each call that was made. A call that the library refuses uncompiled has none.
  std::vector<CompiledVerdict> verdicts;
  // The position among the listing's calls of the first that failed.
  std::optional<std::size_t> failing_call;
  // The verdict on that call.
  CompiledVerdict failure;
  Features features;
};

// Tests put a double in its place.
class Runner {
 public:
  virtual ~Runner() = default;

  [[nodiscard]] virtual const Rules& rules() const = 0;
  // Runs one call uncompiled. Empty where the library refuses it.
  virtual std::optional<Forms> forms_of(const Listing& listing, const Call& call) = 0;
  // The values of the function's parameters in one call. Empty where they cannot be read.
  virtual std::map<Variable, Tensor> arguments_of(const Listing& listing, const Call& call) = 0;
  virtual Trial run(const Listing& listing, const Stage& stage) = 0;
};

class TargetRunner : public Runner {
 public:
  // Workers report the Python lines that they reach if `signals` has those.
  TargetRunner(const Harness& harness, std::size_t target, int job, const Signals& signals);

  [[nodiscard]] const Rules& rules() const override { return rules_; }
  std::optional<Forms> forms_of(const Listing& listing, const Call& call) override;
  std::map<Variable, Tensor> arguments_of(const Listing& listing, const Call& call) override;
  Trial run(const Listing& listing, const Stage& stage) override;

  // Adds the patterns that the installed compiler rewrites to the rules. Throws EnvironmentError.
  void learn_patterns();
  // Whether the script raises or crashes in a fresh process with no probe.
  bool fails(const std::string& script);

  [[nodiscard]] const TargetInfo& info() const { return worker_->info(); }
  [[nodiscard]] const Writer& writer() const { return writer_; }
  // The cost of all that it has run.
  [[nodiscard]] Cost cost() const { return cost_; }

 private:
  std::unique_ptr<WorkerTarget> worker_;
  std::unique_ptr<WorkerTarget> fresh_;
  Rules rules_;
  Writer writer_;
  Cost cost_ = 0;
};

}  // namespace ulpfuzz::programs
