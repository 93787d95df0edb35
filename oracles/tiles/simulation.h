// Runs a formula as the baseline does: each step is rounded to its accumulator and stored as the formula
// stores it, and each sum is taken one term after another. The baseline's variance takes roundings to be
// independent. This run shows where they are not, as on equal terms, whose errors all lean one way.
#pragma once

#include "oracles/tiles/step.h"

namespace ulpfuzz::tiles {

// The operands and the result are exact tiles.
Tile simulate(const Step& step);

}  // namespace ulpfuzz::tiles
