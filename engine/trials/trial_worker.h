// Asks a worker about a kernel and its reference. backends/worker/trials.py answers.
#pragma once

#include <fmt/format.h>

#include <nlohmann/json_fwd.hpp>

#include "engine/run/target_pool.h"
#include "engine/trials/trial.h"
#include "oracles/kernel_oracle.h"

namespace ulpfuzz::trials {

// Whether a worker of this library can run trials.
bool runs_trials(const std::string& library);

// A number in a problem's source that may be a size, with the names that it is assigned to.
struct OwnSize {
  std::int64_t value = 0;
  std::vector<std::string> names;

  [[nodiscard]] std::string name() const {
    return names.empty() ? "the size " + std::to_string(value) : fmt::format("{}", fmt::join(names, " = "));
  }
};

struct Facts {
  // One side is a class or a module.
  bool has_layers = false;
  // One side is a class, or the reference has weights, so only trials can call them.
  bool makes_weights = false;
  std::vector<OwnSize> sizes;
};

struct WeightFacts {
  // A weight of the kernel has other values than its counterpart.
  bool differ = false;
  // Every weight has its counterpart, and the kernel keeps no other float tensor.
  bool can_vary = false;
  // A weight of the reference starts with one value in all its elements.
  bool has_constants = false;
};

// The reference has no scale where it raises, or passes the limit on the cost.
struct Measurement {
  std::optional<Scale> scale;
  std::string error;
};

struct Ending {
  // An invalid trial is one that the reference does not take. A lost one ended its worker, or raised, outside
  // the kernel's call, as it may once the kernel has damaged the heap.
  enum class How : std::uint8_t { kReturned, kInvalid, kRefused, kLost, kKilled, kHung };
  How how = How::kReturned;
  // Says how a trial that did not return ended.
  std::string text;
  std::vector<CompiledVerdict> verdicts;
  // Maps "late", "altered" and "reused" to the places that show them.
  std::map<std::string, std::vector<std::string>> faults;
  // The gradients and buffers that the reference leaves, and the kernel lacks.
  std::vector<std::string> missing;
  // By place, the type, dtype and shape of what the reference leaves, as a reproducer's `form_of` gives them.
  std::map<std::string, std::string> forms;
};

// Says where a worker runs. Jobs take a target's GPUs in turn.
struct Seat {
  const TargetPool& pool;
  std::size_t target = 0;
  int job = 0;

  [[nodiscard]] std::unique_ptr<WorkerTarget> new_worker() const {
    return pool.make_target(target, {.ordinal = job, .questions = Questions::kTrials});
  }
};

class TrialWorker {
 public:
  // Throws UserError where a name stands for nothing that can be called, or a problem has no `get_inputs`.
  TrialWorker(const Seat& seat, const Subject& subject);

  [[nodiscard]] const TargetInfo& info() const { return worker_->info(); }
  [[nodiscard]] const Facts& facts() const { return facts_; }
  Measurement measure(const Sizes& sizes, std::optional<DType> dtype, std::int64_t limit);
  WeightFacts weights(const Trial& trial);
  Ending run(const Trial& trial);
  // Source that makes the trial's call of the kernel, and leaves the dictionaries `left` and `faults`.
  std::string reproducer(const Trial& trial, const Dialect& dialect);
  // Runs the source in a new worker.
  Observation run_script(const std::string& source);

 private:
  struct Reply;
  [[nodiscard]] nlohmann::ordered_json plan_of(const Trial& trial) const;
  Reply ask(const char* question, const nlohmann::ordered_json& plan, const Program& tensors);

  Seat seat_;
  const Subject& subject_;
  std::unique_ptr<WorkerTarget> worker_;
  Facts facts_;
};

}  // namespace ulpfuzz::trials
