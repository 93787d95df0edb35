// The steps from one failing trial to a finding.
#pragma once

#include <chrono>

#include "engine/call/time_limit.h"
#include "engine/triage/cause.h"
#include "engine/triage/shrinker.h"

namespace ulpfuzz {

// A trial with the verdict of one failing target.
struct Failure {
  Trial trial;
  Exam exam;
  Verdict verdict;
  // Shrinking ran to its end.
  bool is_minimal = false;
  // The fewest elements in which it was seen to fail at all, however slightly.
  std::int64_t fewest_elements = kMostElements;

  [[nodiscard]] TargetSet failing() const { return failing_targets(exam, verdict); }
};

// The verdict that matters most, from the first target that has it. Empty where there is none.
std::optional<Failure> worst_failure(const Trial& trial, const Exam& exam);

// For one thread. Throws Interrupted between two calls after Ctrl-C.
class Investigation {
 public:
  // `spellings` are the bindings of the failing op that the campaign may call.
  Investigation(Examiner& examiner, const Generator& generator, std::vector<const Binding*> spellings)
      : examiner_(examiner), generator_(generator), spellings_(std::move(spellings)) {}

  // The fewest steps of a chain that fail in any way. Empty where that is all of them.
  std::optional<Failure> shorten(const Failure& chain);
  // Of a derivative that fails: the call itself, where that fails on the same targets.
  std::optional<Failure> without_derivatives(const Failure& failure);
  // Keeps the symptom and the failing targets. An error that is barely past its bound is made plain.
  Failure shrink(const Failure& start);
  // Empty unless the failure repeats in fresh processes, against the multiprecision reference.
  std::optional<Failure> confirm(const Failure& failure);
  // Of a failure that was not confirmed: whether the result that was seen is wrong all the same.
  bool stands(const Failure& failure);
  // For a user's kernel, which may keep state: the same case in a fresh process, after a call on other
  // values.
  std::optional<Failure> confirm_on_second_call(const Failure& failure);
  // For a death that does not repeat alone: the same after the fewest of the calls that came before it.
  std::optional<Failure> confirm_after(const Failure& failure, History recent);
  // Tries the other spellings and dtypes on the same values, and for a user's kernel the other sizes.
  void generalise(const Failure& failure, Finding& finding);

  // In a comparison: the first case that it tried on the way in which the other side alone was wrong. A
  // fault that both share may hide one that only the shorter or plainer cases show.
  [[nodiscard]] const std::optional<Failure>& lead() const { return lead_; }

  [[nodiscard]] Cost cost() const { return cost_; }

 private:
  Exam examine(const Trial& trial);
  // Whether a failure of a user's kernel shows only its pace, or where its reference ends.
  bool is_excused(const Failure& failure);
  bool is_one_sided_again(const Failure& failure);
  void seek_in_other_half(const Failure& failure, Finding& finding);
  [[nodiscard]] Cost budget(const Failure& failure) const;
  // Cost is blind to a call that is slow for its size, so a step of many tries has a deadline too.
  void set_deadline(const Failure& failure);
  [[nodiscard]] bool is_overdue() const {
    return std::chrono::steady_clock::now() > deadline_ || is_short_of_time();
  }
  // A shrinker that moves `best` to each candidate that fails alike, by at least `least_ratio`, and
  // is no more extreme.
  Shrinker shrinker_of(Failure& best, const Wide& least_ratio, Cost limit);

  Examiner& examiner_;
  const Generator& generator_;
  std::vector<const Binding*> spellings_;
  Cost cost_ = 0;
  bool was_excused_ = false;
  std::chrono::steady_clock::time_point deadline_ = std::chrono::steady_clock::time_point::max();
  // Of the failure being shrunk.
  TargetSet passing_ = 0;
  std::optional<Failure> lead_;
};

// Ranks and explains a failure that was just confirmed, and runs its reproducer in that same young
// process. A campaign's finding is only suspect if its reproducer states the check and yet passes.
Finding make_finding(std::string id, const Failure& failure, Examiner& examiner, const Dialect& dialect);

}  // namespace ulpfuzz
