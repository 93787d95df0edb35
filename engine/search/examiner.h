// Runs trials on every target and puts the observations before the oracles.
#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/search/recent.h"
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
  // A target compiled the call, so its new blocks are mostly the compiler's.
  bool was_compiled = false;
  // Of its largest input.
  std::int64_t elements = 0;

  [[nodiscard]] bool fails() const;
  // Whether every target returned elements, and none could be judged.
  [[nodiscard]] bool is_undecided() const;
  [[nodiscard]] bool ended_worker() const;
  // Whether every target returned, and the same bytes.
  [[nodiscard]] bool is_unanimous() const;
};

// Of drawing a trial, and making its formula and its call.
inline constexpr Cost kDrawCost = 100;
// Of a new worker and its cold first call. On a CPU that is a fork. The figure for a device is an estimate,
// of a context and the start of the vendor's libraries.
inline Cost start_cost_of(const TargetInfo& target) { return target.is_on_cpu() ? 50'000 : 500'000; }
// Of compiling one call as a part of a graph.
inline constexpr Cost kCompileCost = 1'000'000;

// What a trial costs at least, known before it runs.
Cost least_cost(const Trial& trial);

// Of all that compiled code depends on.
std::size_t hash_of_form(const Call& call);
// What a target whose forms cost this much pays for the call's, which in a derivative or a twin are several.
Cost cost_of_form(const Call& call, Cost form_cost);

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
  [[nodiscard]] bool builds_graphs() const;
  [[nodiscard]] Cost form_cost() const { return form_cost_; }
  // Of replacing the workers of all its targets.
  [[nodiscard]] Cost start_cost() const { return start_cost_; }
  [[nodiscard]] bool would_compile(const Trial& trial) const;

  // Whether its targets are the two sides of a comparison.
  [[nodiscard]] bool compares() const { return !infos_.empty() && infos_.front()->side != Side::kNone; }

  // See Target::hurry.
  void hurry(bool is_hurried);

  // For its owner to fill, with the trials that it has done with.
  Recent& recent() { return recent_; }

 private:
  void refresh();
  std::vector<Exam> examine_batch(const std::vector<const Trial*>& trials, Depth depth,
                                  const std::function<void()>& meanwhile);
  // In fresh processes. A death in the history counts as the trial's own.
  Exam examine_after_history(const Trial& trial);
  // Notes the calls' forms as compiled, and charges their exams for those that are new.
  void charge_forms(const std::vector<const Call*>& calls, std::vector<Exam>& exams);
  void ask_oracles(const Trial& trial, Truth& truth, Exam& exam) const;

  std::vector<std::unique_ptr<Target>> targets_;
  std::vector<const TargetInfo*> infos_;
  std::vector<std::unique_ptr<Oracle>> oracles_;
  bool uses_reference_;
  Cost form_cost_ = 0;
  Cost start_cost_ = 0;
  bool is_hurried_ = false;
  std::set<std::size_t> compiled_;
  Recent recent_;
};

// Hurries an examiner while it lives.
class Hurry {
 public:
  Hurry(Examiner& examiner, bool is_wanted) : examiner_(examiner) { examiner_.hurry(is_wanted); }
  ~Hurry() { examiner_.hurry(false); }
  Hurry(const Hurry&) = delete;
  Hurry& operator=(const Hurry&) = delete;

 private:
  Examiner& examiner_;
};

}  // namespace ulpfuzz
