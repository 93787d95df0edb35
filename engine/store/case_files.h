// The saved cases that a user means by a campaign's folder, a finding's file or a finding's id.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace ulpfuzz {

// Throws UserError where `what` is none of those.
std::vector<std::filesystem::path> case_files(const std::string& what);

// The id of the finding that a file holds: its stem, without the marks that would be code in a reproducer.
std::string case_id(const std::filesystem::path& file);

}  // namespace ulpfuzz
