// Holds the values of one compiled tensor to its shadow, or without one to the uncompiled tensor.
#pragma once

#include "oracles/compiled_oracle.h"

namespace ulpfuzz {

// `eager` must hold a tensor of the same dtype and shape as `observed`.
CompiledVerdict judge_values(const Tensor& observed, const Leaf& eager, std::string_view reference);

}  // namespace ulpfuzz
