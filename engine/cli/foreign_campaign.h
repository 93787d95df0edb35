// A campaign's database names programs to run and a file to write. One that came from elsewhere is not
// trusted with those.
#pragma once

#include "engine/cli/libraries.h"

namespace ulpfuzz {

// A campaign stores, under this setting, the `place_of` its database.
inline constexpr const char* kPlaceSetting = "place";

// Returns the file's inode and time of birth, which no copy or archive can choose. It is empty for another
// user's file.
std::string place_of(const std::filesystem::path& database);

// Leaves the campaign only what its folder cannot have brought with it: the user's own Pythons and files, and
// a JUnit file under the working folder. Returns those Pythons. Throws UserError where the stored settings
// name anything else that `given` does not.
Pythons distrust(CampaignState& stored, const Settings& given, const std::filesystem::path& folder,
                 const Host& host);

}  // namespace ulpfuzz
