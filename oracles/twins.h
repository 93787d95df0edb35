// Holds a result and its twin to each other.
#pragma once

#include "oracles/truth.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// Two results that fit one formula differ by at most the sum of their bounds, and past that the formula says
// which is wrong. With no formula, the bound is what a rounding of the inputs was seen to do.
void judge_twin(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                Judgement& judgement);

}  // namespace ulpfuzz
