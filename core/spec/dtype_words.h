// Dtypes as people type them in options and known-findings files.
#pragma once

#include <string_view>

#include "tolerance/format.h"

namespace ulpfuzz {

// Takes NumPy's name, a usual short one such as "fp16" or "half", or either after a library's prefix.
// Throws UserError with the nearest name.
DType dtype_typed(std::string_view text);

}  // namespace ulpfuzz
