// The gradients that a script's backward passes asked of a recorded call.
#pragma once

#include "engine/record/as_made.h"

namespace ulpfuzz {

// The call's tensors that the pass computed a gradient by.
std::vector<int> inputs_reached(const RecordedCall& call, const RecordedGradient& gradient);

AsMade gradient_as_made(const AsMade& forward, const RecordedCall& call, const RecordedGradient& gradient,
                        int input, const Recording& recording, const Recogniser& recogniser);

}  // namespace ulpfuzz
