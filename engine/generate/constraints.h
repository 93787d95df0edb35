// Makes a tensor's values meet what its op requires. Values that already do are left alone, so a
// shrunk tensor stays as it is when it is drawn again.
#pragma once

#include <vector>

#include "engine/call/tensor.h"
#include "engine/spec/value.h"

namespace ulpfuzz {

// Whether a constraint ties a matrix's elements together, so that they cannot be constant or expanded.
bool shapes_matrices(const std::vector<Constraint>& constraints);

// The constraints on one element.
Number constrained(Number value, DType dtype, const std::vector<Constraint>& constraints);

// The constraints on whole rows and matrices. Throws Mistake where the tensor is no batch of square matrices.
void constrain_together(Tensor& tensor, const std::vector<Constraint>& constraints);

}  // namespace ulpfuzz
