// Whether a recorded call's values lie in the domain of its op's formula.
#pragma once

#include "engine/trace/match.h"

namespace ulpfuzz {

// Checks only evenly spaced elements of a long tensor.
bool meets(const Tensor& tensor, const std::vector<Constraint>& constraints);
Tensor made_to_meet(Tensor tensor, const std::vector<Constraint>& constraints);

// Returns a reason why the formula may not apply, whatever another run shows, or an empty string. A tensor
// index past the end of `tensors` means an earlier step's result, whose values are unknown.
std::string caveat_about(const Match& match, const std::vector<SharedTensor>& tensors);

}  // namespace ulpfuzz
