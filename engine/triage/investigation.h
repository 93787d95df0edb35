// The experiments that triage makes on one failure.
#pragma once

#include <chrono>
#include <deque>

#include "core/base/time_limit.h"
#include "engine/run/executor.h"
#include "engine/triage/failure.h"
#include "engine/triage/finding.h"
#include "engine/triage/shrinker.h"

namespace ulpfuzz {

// Whether a failure has a value that the target's narrower dtype cannot hold.
bool is_narrowed(const TestCase& test, const Verdict& verdict, const Profile& profile);

// An investigation serves one thread. After Ctrl-C, every method throws Interrupted between two calls.
class Investigation {
 public:
  // `bindings` are the bindings of the failing op that the campaign may call.
  Investigation(Executor& executor, const Generator& generator, std::vector<const Binding*> bindings)
      : executor_(executor), generator_(generator), bindings_(std::move(bindings)) {}

  // Returns the fewest steps of a chain that fail in any way, or nothing if every step is needed.
  std::optional<Failure> shorten(const Failure& chain);
  // For a derivative that fails, returns the failure of the call itself, if that is on the same targets.
  std::optional<Failure> without_derivatives(const Failure& failure);
  // Returns the failure of another case, if that has a verdict like this one on the same targets.
  std::optional<Failure> failure_like(const Failure& failure, const TestCase& other);
  // Keeps the symptom and the failing targets. An error that is barely past its bound is amplified.
  Failure shrink(const Failure& start);
  // Returns nothing unless the failure repeats in fresh processes, against the multiprecision reference.
  std::optional<Failure> confirm(const Failure& failure);
  // For a failure that was not confirmed, tells whether the result that was seen is wrong all the same.
  bool stands(const Failure& failure);
  // A user's kernel may keep state, so this runs the case in a fresh process after a call on other values.
  std::optional<Failure> confirm_on_second_call(const Failure& failure);
  // For a crash that does not repeat alone, finds the fewest `recent` calls after which it does repeat.
  std::optional<Failure> confirm_after(const Failure& failure, History recent);
  // Tries the other bindings and dtypes on the same values, and for a user's kernel the other sizes.
  void generalise(const Failure& failure, Finding& finding);
  // Returns the native blocks that the shrunk failure reaches, and that the cases near it which passed do
  // not.
  std::vector<std::uint64_t> blocks_of(const Failure& failure);

  // In a comparison, returns the first case tried that failed on one side only, and not as the original did.
  // A bug that both sides share may hide another that only shorter or plainer cases show.
  [[nodiscard]] const std::optional<Failure>& lead() const { return lead_; }

  [[nodiscard]] Cost cost() const { return cost_; }
  // Whether every try compiles a whole graph, in which case triage must make few tries.
  [[nodiscard]] bool is_costly() const { return compilation_.is_batched(); }

 private:
  Failure shrink_within_budget(const Failure& start);
  Evaluation execute(const TestCase& test);
  void note_neighbour(const Failure& failure, const TestCase& test, const Evaluation& evaluation);
  // Whether a user's kernel may only be slow, or a control run shows that its reference fails in the same
  // way.
  bool is_refuted(const Failure& failure);
  bool is_one_sided_again(const Failure& failure);
  void seek_in_other_half(const Failure& failure, Finding& finding);
  [[nodiscard]] Cost budget(const Failure& failure) const;
  // Cost does not reflect a call that is slow for its size, so a step of many tries has a deadline too.
  void set_deadline(const Failure& failure);
  [[nodiscard]] bool is_overdue() const {
    return std::chrono::steady_clock::now() > deadline_ || is_short_of_time();
  }
  // Returns a shrinker that replaces `best` with each candidate that fails in the same way, by at least
  // `least_ratio` times the bound, on values that are no more extreme.
  Shrinker shrinker_of(Failure& best, const Extended& least_ratio, Cost limit);

  Executor& executor_;
  const Generator& generator_;
  std::vector<const Binding*> bindings_;
  const Compilation& compilation_ = executor_.compilation();
  const Preconditions& preconditions_ = generator_.preconditions;
  const bool has_sides_ = executor_.policy().has_sides();
  Cost cost_ = 0;
  bool was_refuted_ = false;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::time_point::max();
  // The targets that pass the failure being shrunk.
  TargetSet passing_ = 0;
  std::optional<Failure> lead_;
  // The shrinker's latest candidates that passed.
  std::deque<Program> neighbours_;
};

}  // namespace ulpfuzz
