// Environments by version number, in the product's own cache: $ULPFUZZ_ENVS, or ~/.cache/ulpfuzz-envs.
#pragma once

#include <filesystem>

#include "engine/spec/dialect.h"

namespace ulpfuzz {

std::filesystem::path environments_folder();

// The Python of that release of the dialect's library, installed first if need be, with progress on standard
// error. `for_cuda` asks for a build that suits this host's driver. Throws Unable, and leaves nothing behind.
std::filesystem::path installed_python(const Dialect& dialect, const std::string& version, bool for_cuda);

}  // namespace ulpfuzz
