// A failure is one verdict of one test case, with the targets that share it.
#pragma once

#include <bit>
#include "oracles/judge.h"

namespace ulpfuzz {

// A set has one bit for each target.
using TargetSet = std::uint64_t;
inline constexpr std::size_t kMostTargets = 64;

// Returns the targets that have a verdict like this one.
TargetSet failing_targets(const Evaluation& evaluation, const Verdict& verdict);
// Returns the targets that returned and have no verdict nearly as bad as `verdict`. A target that is barely
// inside the bound does not count as right when another is barely outside it.
TargetSet passing_targets(const Evaluation& evaluation, const Verdict& verdict);
// One case can show two bugs. The target that errs least has the bug that the failing targets share.
std::size_t mildest_target(const Evaluation& evaluation, const Verdict& wanted);

struct Failure {
  TestCase test;
  Evaluation evaluation;
  Verdict verdict;
  // Shrinking ran to its end.
  bool is_minimal = false;
  // The fewest elements in which the case was seen to fail at all, however slightly.
  std::int64_t fewest_elements = kMostElements;

  [[nodiscard]] TargetSet failing() const { return failing_targets(evaluation, verdict); }
  [[nodiscard]] TargetSet passing() const { return passing_targets(evaluation, verdict); }
  // Returns the profile of the first failing target.
  [[nodiscard]] const Profile& profile(const Policy& policy) const {
    return policy.targets[std::countr_zero(failing())]->profile;
  }
};

// Failures that differ in this key are different findings. In a `diff`, the side that passes counts too.
inline TargetSet targets_key(const Evaluation& evaluation, const Verdict& verdict, const Policy& policy) {
  return failing_targets(evaluation, verdict) |
         (policy.has_sides() ? passing_targets(evaluation, verdict) << 2U : 0);
}

// Returns the verdict that matters most, from the first target that has it, or nothing.
std::optional<Failure> worst_failure(const TestCase& test, const Evaluation& evaluation);
// Returns the worst failure, and then the worst of each target that has no verdict like an earlier one.
std::vector<Failure> failures_in(const TestCase& test, const Evaluation& evaluation);

enum class Extremity : std::uint8_t {
  kOrdinary,
  kExtreme,  // Outside [sqrt(min), sqrt(max)] of the accumulator.
  kNotFinite,
};

struct Extremities {
  Extremity inputs = Extremity::kOrdinary;
  Extremity result = Extremity::kOrdinary;

  [[nodiscard]] Extremity most() const { return std::max(inputs, result); }
};

Extremities extremities_of(const TestCase& test, const Verdict& verdict, const Profile& profile);

// Returns the error in ULPs of the largest of the result, the reference and the bound, so that a result that
// is all wrong has a finite error. It is infinite for a bug that has no size.
Extended capped_ulps(const TestCase& test, const Verdict& verdict);

}  // namespace ulpfuzz
