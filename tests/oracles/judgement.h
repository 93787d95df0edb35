// Judges one observation by the formula alone.
#pragma once

#include "oracles/judge.h"

namespace ulpfuzz {

inline Judgement judged(const TestCase& test, const Observation& observation,
                        Precision precision = Precision::kExtended, const Profile& profile = {},
                        Policy policy = library_policy()) {
  const TargetInfo target{.profile = profile};
  policy.oracles = {OracleName::kReference, OracleName::kGradient};
  policy.targets = {&target};
  return judge(test, {observation}, policy, precision).judgements.front();
}

}  // namespace ulpfuzz
