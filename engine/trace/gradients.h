// The gradients that a script's backward passes asked of a recorded call.
#pragma once

#include "engine/trace/as_made.h"

namespace ulpfuzz {

// The positions of the call's tensors that received a gradient in this backward pass.
std::vector<int> inputs_reached(const RecordedCall& call, const RecordedGradient& gradient);

AsMade gradient_as_made(const AsMade& forward, const RecordedCall& call, const RecordedGradient& gradient,
                        int input, const Recording& recording, const Recogniser& recogniser);

// Stands in for a derivative that the script took through the call and that was not recorded: one case for
// each choice of inputs, at the script's own point, with plain seeds.
std::vector<AsMade> stand_in_derivatives(const AsMade& forward, const RecordedCall& call,
                                         const std::vector<Derivative::Mode>& modes,
                                         const Recogniser& recogniser);

}  // namespace ulpfuzz
