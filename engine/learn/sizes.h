// Finds which sizes of an accepted call can change, which must change with them, and how far.
#pragma once

#include "engine/learn/lab.h"

namespace ulpfuzz {

// Each group becomes one size variable, of which its members are multiples, give or take a constant.
void learn_sizes(Sketch& sketch, Lab& lab);

// Finds the tensors that take more leading axes.
void learn_batch(Sketch& sketch, Lab& lab);

}  // namespace ulpfuzz
