// Finds the saved cases that a user names by a campaign's folder, a finding's file or a finding's id.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ulpfuzz {

// Throws UserError if `what` names none of these.
std::vector<std::filesystem::path> case_files(const std::string& what);

// Returns the file's stem as a finding's id, without punctuation that would be code in a reproducer.
std::string case_id(const std::filesystem::path& file);

}  // namespace ulpfuzz
