// The features that the engine reads from results. Blocks are blind to values, and these are not.
#pragma once

#include <string>
#include <string_view>

#include "engine/run/executor.h"

namespace ulpfuzz {

// A message without its numbers, so that one check gives one class whatever the sizes were.
std::string error_class(std::string_view message);
void add_error_classes(const Evaluation& evaluation, Features& features);

// For a sample of elements: the dtype, the sign and range of the value, and whether its input was finite.
void add_output_classes(const TestCase& test, const Evaluation& evaluation, Features& features);

// The sign, and one of a few ranges of magnitude.
int region_of(Number value);

// The element whose error came closest to its bound, on any target.
struct MaxError {
  double ratio = 0;
  Index index;
  // The dtype, and the range of the first input there. Each bucket has a record of its own, so that the
  // growing error of one bug does not hide another's.
  int bucket = 0;
};

MaxError max_error_of(const TestCase& test, const Evaluation& evaluation);

}  // namespace ulpfuzz
