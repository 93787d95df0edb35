// The features that the engine reads from results. Blocks are blind to values, and these are not.
#pragma once

#include <string>
#include <string_view>

#include "engine/search/examiner.h"

namespace ulpfuzz {

// A message without its numbers, so that one check gives one class whatever the sizes were.
std::string error_class(std::string_view message);
void add_error_classes(const Exam& exam, Features& features);

// For a sample of elements: the dtype, the sign and range of the value, and whether its input was finite.
void add_output_classes(const Trial& trial, const Exam& exam, Features& features);

// The sign, and one of a few ranges of magnitude.
int region_of(Number value);

// The element whose error came closest to its bound, on any target.
struct Peak {
  double ratio = 0;
  Index index;
  // The dtype, and the range of the first input there. Each niche is climbed apart, so that the slope
  // of one fault does not hide another's.
  int niche = 0;
};

Peak peak_of(const Trial& trial, const Exam& exam);

}  // namespace ulpfuzz
