// Turns the judged runs of one model on two targets into a comparison of those targets.
#pragma once

#include "engine/results/results.h"

namespace ulpfuzz {

// The results must have two targets, of which the first becomes the old side. Calls are paired by their place
// in the model. The new side's calls remain, each with its contrast, and so do those that only the old side
// fails.
void contrast_runs(Results& results);

}  // namespace ulpfuzz
