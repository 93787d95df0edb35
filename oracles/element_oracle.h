// Holds the elements of one output to their formula: each to its derived bound, and all to the baseline.
#pragma once

#include "oracles/relaxations.h"

namespace ulpfuzz {

// With `visit`, every element is computed in scalar steps and given to it.
void judge_elements(const Witness& witness, int output, Relaxer& relaxer, Judgement& judgement,
                    const ElementVisitor* visit);

}  // namespace ulpfuzz
