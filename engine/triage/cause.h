// Classifies a failure: what its rank is, and which failures share its cause.
#pragma once

#include <algorithm>
#include <string>

#include "engine/search/examiner.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

// One bit for each target.
using TargetSet = std::uint64_t;
inline constexpr std::size_t kMostTargets = 64;

// The targets that have a verdict like this one.
TargetSet failing_targets(const Exam& exam, const Verdict& verdict);
// The targets that returned and have no verdict nearly as bad as this one. One that is only just
// inside the bound is not right where another is only just outside.
TargetSet passing_targets(const Exam& exam, const Verdict& verdict);

// One case can show two faults. The target that errs least has the one that the failing targets share.
std::size_t mildest_target(const Exam& exam, const Verdict& wanted);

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

Extremities extremities_of(const Trial& trial, const Verdict& verdict, const Profile& profile);

Rank rank_of(const Trial& trial, const Exam& exam, const Verdict& verdict,
             const std::vector<const TargetInfo*>& targets);

// A kernel that ignores the strides of what it writes shows as any of these, by where its writes land.
inline bool may_be_misplaced_write(Symptom symptom) {
  return symptom == Symptom::kValue || symptom == Symptom::kUnwritten || symptom == Symptom::kStrayWrite;
}

inline bool may_be_misplaced_write(const Finding& finding) {
  const std::set<std::string>& held = finding.conditions;
  return may_be_misplaced_write(finding.verdict.symptom) && held.contains("strided") &&
         (held.contains("out") || held.contains("inplace"));
}

// The op, oracle and symptom: the same before and after shrinking, unless that leaves the large tier.
std::string symptom_key(const Trial& trial, const Verdict& verdict);
// Those, and the class of the trigger apart from its dtype. Shrunk values are left out, so every run
// gives the same key.
std::string cause_key(const Trial& trial, const Verdict& verdict, const Profile& profile);
// These read the key, which is all that a report keeps of a cause.
int derivatives_in(const Cause& cause);
// It is a near miss, or needs earlier calls.
bool builds_on_other_calls(const Cause& cause);
inline constexpr std::array<std::string_view, 6> kConditionNames = {"extreme", "not-finite", "long",
                                                                    "inplace", "out",        "strided"};
// Those of kConditionNames that hold. What is not finite is extreme too.
std::set<std::string> conditions_of(const Trial& trial, const Verdict& verdict, const Profile& profile);
// The error in ULPs of the largest of the result, the true value and the bound, so that a result that is all
// wrong has a finite error. Infinite for a fault with no size.
Wide capped_ulps(const Trial& trial, const Verdict& verdict);
// "sinh-3f9a1c", from a cause's key and the class of its dtype.
std::string finding_id(const Trial& trial, const Verdict& verdict, std::string key);

// float16 and bfloat16 share their kernels, and so do the integer types.
std::string_view dtype_class(DType dtype);
bool share_kernels(const std::set<DType>& a, const std::set<DType>& b);
// Whether each class of dtype may have a cause of its own. A suspect's reason or an error's message
// names the cause already, and arguments are checked before a dtype picks the kernel.
bool depends_on_dtype(const Trial& trial, const Verdict& verdict);

}  // namespace ulpfuzz
