// Describes the tensors of a failing call: their values, their shapes, and whether a matrix is singular.
#pragma once

#include <string>
#include <vector>

#include "core/cases/test_case.h"

namespace ulpfuzz {

// Returns phrases such as "x = 89.0", "x runs from -2.0 to 65504.0" and "a and b have shape (2, 1)". A shape
// is left out where the count of elements says as much.
std::vector<std::string> input_words(const TestCase& test);
// Returns those of the words that quote the inputs' values.
std::vector<std::string> input_value_words(const Case& drawn);

}  // namespace ulpfuzz
