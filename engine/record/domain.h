// Whether a recorded call's values are of the kind that its op's formula is written for.
#pragma once

#include "engine/record/match.h"

namespace ulpfuzz {

// A long tensor is checked at every few elements.
bool meets(const Tensor& tensor, const std::vector<Constraint>& constraints);
Tensor made_to_meet(Tensor tensor, const std::vector<Constraint>& constraints);

// Why the formula may not apply, whatever another run shows, or nothing. A tensor past `tensors` is an
// earlier step's result, whose values are not known.
std::string doubt_about(const Match& match, const std::vector<SharedTensor>& tensors);

}  // namespace ulpfuzz
