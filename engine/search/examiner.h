// Runs trials on every target and puts the observations before the oracles.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "oracles/accuracy.h"
#include "oracles/oracle.h"

namespace ulpfuzz {

// Roughly microseconds, but counted from calls and elements, never from a clock: a seed must decide
// everything that a campaign does.
using Cost = std::int64_t;

struct Exam {
  // One of each for every target.
  std::vector<Observation> observations;
  std::vector<Judgement> judgements;
  // From all targets' probes.
  Features features;
  Cost cost = 0;
  // Of the largest tensor, for a call of the large tier.
  std::int64_t large_elements = 0;
  Plan plan = Plan::kPlain;
  // One for each target, of a recorded call or where the two sides of a comparison differ. Else none.
  std::vector<Accuracy> accuracies;

  [[nodiscard]] bool fails() const;
  [[nodiscard]] bool ended_worker() const;
  // Whether every target returned, and the same bytes.
  [[nodiscard]] bool is_unanimous() const;
};

// Of a fork and a cold first call.
inline constexpr Cost kDeathCost = 50'000;
// Of compiling one call.
inline constexpr Cost kCompileCost = 1'000'000;

// What a trial costs at least, known before it runs.
Cost least_cost(const Trial& trial);

// For one thread.
class Examiner {
 public:
  Examiner(std::vector<std::unique_ptr<Target>> targets, const std::vector<OracleName>& oracles);

  // Every target gets the same bytes. `meanwhile` is called while they run, and must not use them.
  std::vector<Exam> examine(const std::vector<const Trial*>& trials, Depth depth = Depth::kWide,
                            const std::function<void()>& meanwhile = {});
  Exam examine_one(const Trial& trial) { return std::move(examine({&trial}).front()); }
  // Of a call that has been made already, with one observation for each target.
  [[nodiscard]] Exam assess(const Trial& trial, std::vector<Observation> observations, Depth depth) const;
  // In fresh processes, and against the multiprecision reference.
  Exam confirm(const Trial& trial);

  [[nodiscard]] const std::vector<const TargetInfo*>& infos() const { return infos_; }
  Target& target(std::size_t which) { return *targets_[which]; }
  [[nodiscard]] bool compiles() const;
  [[nodiscard]] bool would_compile(const Trial& trial) const;

  // Whether its targets are the two sides of a comparison.
  [[nodiscard]] bool compares() const { return !infos_.empty() && infos_.front()->side != Side::kNone; }

 private:
  void ask_oracles(const Trial& trial, Truth& truth, Exam& exam) const;

  std::vector<std::unique_ptr<Target>> targets_;
  std::vector<const TargetInfo*> infos_;
  std::vector<std::unique_ptr<Oracle>> oracles_;
  bool uses_reference_;
  std::set<std::size_t> compiled_;
};

}  // namespace ulpfuzz
