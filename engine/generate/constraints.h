// Makes a tensor's values meet what its op requires. Values that already do are left alone, so a
// shrunk tensor stays as it is when it is drawn again.
#pragma once

#include <vector>

#include "core/program/tensor.h"
#include "core/spec/value.h"

namespace ulpfuzz {

// Whether a constraint ties a matrix's elements together, so that they cannot be constant or expanded.
bool shapes_matrices(const std::vector<Constraint>& constraints);

// Applies the constraints on one element.
Number constrained(Number value, DType dtype, const std::vector<Constraint>& constraints);

// Applies them on every element.
void constrain_each(Tensor& tensor, const std::vector<Constraint>& constraints);

// Applies the constraints on whole rows and matrices. Throws SpecError where the tensor is no batch of square
// matrices.
void constrain_together(Tensor& tensor, const std::vector<Constraint>& constraints);

}  // namespace ulpfuzz
