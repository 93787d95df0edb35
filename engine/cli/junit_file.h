// Writes the file that --junit names, without ever replacing a file of another kind.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ulpfuzz {

// Throws UserError where the file is one of `inputs`, or holds something other than JUnit.
void refuse_junit_over(const std::filesystem::path& file, const std::vector<std::filesystem::path>& inputs);

// Throws UserError where the file holds something other than JUnit, or EnvironmentError.
void write_junit(const std::filesystem::path& file, const std::string& xml);

}  // namespace ulpfuzz
