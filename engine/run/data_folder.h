// Finds the files that are installed beside the program.
#pragma once

#include <filesystem>

namespace ulpfuzz {

// The folder that holds configs/, worker/ and probe/: share/ulpfuzz beside the program's bin/. Throws
// EnvironmentError.
std::filesystem::path data_folder();

// Returns the path of the library built from cuda/screen.cu, which may not exist.
inline std::filesystem::path device_screen() { return data_folder() / "probe" / "libulpfuzz_screen.so"; }

}  // namespace ulpfuzz
