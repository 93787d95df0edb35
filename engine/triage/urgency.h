// Decides how much a finding matters, and so the order in which every list shows findings.
#pragma once

#include <vector>
#include "engine/triage/finding.h"

namespace ulpfuzz {

// The kinds of harm go from the worst to the mildest.
enum class Harm : std::uint8_t {
  // The call reads or writes out of bounds, or leaves an output unwritten. What shows depends on what lies
  // there: one of several signals, the filler, or any wrong number.
  kStrayAccess,
  // No element describes the bug, so only its symptom does.
  kOther,
  // An element is off by about its own size.
  kGross,
  // An element is NaN or infinite where a number is right, or the reverse.
  kNotFinite,
  kLostDigits,
};

Harm harm_of(const Finding& finding);

CaseFacts facts_of(const TestCase& test, const Verdict& verdict);

// Whether the bug needs an input or output that is not contiguous.
inline bool needs_strides(const Finding& finding) {
  return finding.signature.trigger && finding.signature.trigger->is_strided;
}

// Whether the call is wrong only where it writes to a strided tensor. A factorisation shows that by a check.
bool misplaces_writes(const Finding& finding);

// Whether `a` shows a bug better than `b` does: by a worse kind of harm, or on a more ordinary call.
bool is_plainer(const Finding& a, const Finding& b);

// Crashes, regressions and wrong results come first, in three parts: stray access, gross errors on ordinary
// input, and the rest. The other findings follow by rank and id.
std::vector<const Finding*> by_urgency(const std::vector<Finding>& findings);

}  // namespace ulpfuzz
