// Holds a compiled tensor to the uncompiled one by the norms of their errors. In a deep graph, the tolerance
// of a single element is often wider than the element.
#pragma once

#include "oracles/compiled_oracle.h"

namespace ulpfuzz {

// Whether the tensor has values, and the uncompiled call has under one digit of them.
bool is_blunt(const ErrorNorms& errors);

// It is never kIdentical or kRefused.
Agreement judge_norms(const ErrorNorms& errors, DType dtype);

// Judges a tensor of which `observed` and `eager` hold only the worst element. `eager` must have its errors.
CompiledVerdict judge_sample(const Tensor& observed, const Leaf& eager, std::string_view reference);

}  // namespace ulpfuzz
