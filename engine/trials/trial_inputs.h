// Makes the tensors of a trial: those that --args declares, or those that replace a problem's random draws.
#pragma once

#include "core/program/program.h"
#include "engine/trials/trial.h"
#include "oracles/kernel_oracle.h"

namespace ulpfuzz::trials {

// The program has only operands. It is empty where the sizes leave no room for a structure, such as more
// unique indices than their bound, or where no tensor can have that kind of values.
std::optional<Program> inputs_of(const Subject& subject, const Trial& trial);

// Completes a sentence such as "it fails on ...".
std::string_view text_of(Values values);
Planted planted_in(Values values);
// A fault that shows on these values ranks `edge`.
bool is_extreme(Values values);
// Whether sound kernels agree on gradients there. Ties and zeros lie on kinks.
bool suits_gradients(Values values);

}  // namespace ulpfuzz::trials
