// From gcov's data files to an lcov tracefile. GCC's own gcov works out the lines, since only it knows
// its release's format.
#pragma once

#include <filesystem>
#include <string>

namespace ulpfuzz {

// `folder` holds .gcda files under their builds' absolute paths, as GCOV_PREFIX leaves them.
// Throws EnvironmentError where the build's .gcno files are gone, or no gcov reads them.
std::string lcov_text(const std::filesystem::path& folder, const std::string& test_name);

}  // namespace ulpfuzz
