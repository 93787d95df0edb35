// Runs test cases on every target, has them judged, and counts what that costs.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "backends/target.h"
#include "engine/run/recent.h"
#include "oracles/judge.h"

namespace ulpfuzz {

// The cost of drawing a test case, and of making its formula and its program.
inline constexpr Cost kDrawCost = 100;
// Returns the part of a test case's cost that is known before it runs.
Cost least_cost(const TestCase& test);

// Returns what a target pays to compile a program that it has not seen before.
Cost cost_to_compile(const Program& program, const Compilation& compilation);

// An executor serves one thread.
class Executor {
 public:
  Executor(std::vector<std::unique_ptr<Target>> targets, Policy policy);

  // Every target gets the same bytes.
  std::vector<Evaluation> execute(const std::vector<const TestCase*>& tests,
                                  Precision precision = Precision::kExtended);
  Evaluation execute_one(const TestCase& test) { return std::move(execute({&test}).front()); }
  // Runs the case in fresh processes, and judges it against the multiprecision reference.
  Evaluation confirm(const TestCase& test);

  // These three are `execute` in parts, for test cases with no history. Nothing else may use the targets
  // between `submit` and `collect`, but one batch may be evaluated while they run the next.
  void submit(const std::vector<const TestCase*>& tests);
  // Returns evaluations that hold only observations, features and any cost by the clock.
  std::vector<Evaluation> collect(const std::vector<const TestCase*>& tests);
  void evaluate(const std::vector<const TestCase*>& tests, std::vector<Evaluation>& evaluations);

  [[nodiscard]] const std::vector<const TargetInfo*>& infos() const { return policy_.targets; }
  [[nodiscard]] const Policy& policy() const { return policy_; }
  Target& target(std::size_t which) { return *targets_[which]; }
  // Returns the highest compilation costs among the targets.
  [[nodiscard]] const Compilation& compilation() const { return compilation_; }
  // The cost of replacing the workers of all targets.
  [[nodiscard]] Cost start_cost() const { return start_cost_; }
  [[nodiscard]] bool would_compile(const TestCase& test) const;

  // From now on, a slow call that may be invalid costs at least its microseconds, unless it reached new code.
  // Nothing else tells what such a call does, but the costs then differ between runs.
  void mind_clock() { minds_clock_ = true; }

  // See Target::use_short_timeout.
  void use_short_timeout(bool is_short);

  // The executor's owner adds each test case here once it has finished with the case.
  Recent& recent() { return recent_; }

 private:
  void refresh();
  std::vector<Evaluation> execute_batch(const std::vector<const TestCase*>& tests, Precision precision);
  void evaluate_one(const TestCase& test, ReferenceValues& reference, Evaluation& evaluation) const;
  // Uses fresh processes. A crash in the history counts as the test case's own.
  Evaluation execute_after_history(const TestCase& test);
  // Notes the programs as compiled, and adds the cost of each new program to its evaluation.
  void charge_compiles(const std::vector<const Program*>& programs, std::vector<Evaluation>& evaluations);
  void charge(const TestCase& test, const ReferenceValues& reference, Evaluation& evaluation) const;

  std::vector<std::unique_ptr<Target>> targets_;
  Policy policy_;
  Compilation compilation_;
  Cost start_cost_ = 0;
  bool has_short_timeout_ = false;
  bool minds_clock_ = false;
  std::set<std::size_t> compiled_;
  Recent recent_;
};

// Gives an executor the short timeout while this object lives.
class ShortTimeout {
 public:
  ShortTimeout(Executor& executor, bool is_wanted) : executor_(executor) {
    executor_.use_short_timeout(is_wanted);
  }
  ~ShortTimeout() { executor_.use_short_timeout(false); }
  ShortTimeout(const ShortTimeout&) = delete;
  ShortTimeout& operator=(const ShortTimeout&) = delete;

 private:
  Executor& executor_;
};

}  // namespace ulpfuzz
