// Tests whether a random output's samples follow its distribution.
#pragma once

#include "oracles/oracle.h"

namespace ulpfuzz {

// The chance that one call of a sound sampler fails, whatever its distribution and size.
inline constexpr Extended kFalseAlarmRate = 1e-12L;

// Adds a verdict where the share of samples up to some value is further from the distribution function than
// the Dvoretzky-Kiefer-Wolfowitz inequality allows. Returns whether there were samples enough to tell.
bool judge_distribution(const Witness& witness, const Output& output, const Tensor& samples,
                        Judgement& judgement);

}  // namespace ulpfuzz
