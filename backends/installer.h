// Installs libraries by version number into ulpfuzz's cache: $ULPFUZZ_ENVS, or ~/.cache/ulpfuzz-envs.
#pragma once

#include <filesystem>

#include "core/spec/dialect.h"

namespace ulpfuzz {

// Returns the Python for that release of the dialect's library, installing it first if needed, with progress
// on standard error. `for_cuda` asks for a build that suits this host's driver. A failed install leaves
// nothing behind, and throws EnvironmentError.
std::filesystem::path installed_python(const Dialect& dialect, const std::string& version, bool for_cuda);

}  // namespace ulpfuzz
