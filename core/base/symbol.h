// The names of native functions and GPU kernels.
#pragma once

#include <string>

namespace ulpfuzz {

// Returns the name as the source code has it, on one line, and cut to a length that a person can read.
std::string demangled(const std::string& symbol);

}  // namespace ulpfuzz
