// Whether a random output's samples are of its distribution.
#pragma once

#include "oracles/truth.h"
#include "oracles/verdict.h"

namespace ulpfuzz {

// The chance that one call of a sound sampler fails, whatever its distribution and size.
inline constexpr Wide kFalseAlarmOdds = 1e-12L;

// Adds a verdict where the share of samples up to some value is further from the distribution function than
// the Dvoretzky-Kiefer-Wolfowitz inequality allows. Returns whether there were samples enough to tell.
bool judge_distribution(const Output& output, const Tensor& samples, Truth& truth, const Profile& profile,
                        Judgement& judgement);

}  // namespace ulpfuzz
