// A campaign's database names programs to run and a file to write. One that came from elsewhere is not
// trusted with those.
#pragma once

#include "engine/app/options.h"
#include "engine/state/state.h"

namespace ulpfuzz {

// The setting under which a campaign keeps the `place_of` its database.
inline constexpr const char* kPlaceSetting = "place";

// The file's inode and time of birth, which no copy or archive can choose. Empty for another user's file.
std::string place_of(const std::filesystem::path& database);

// Before the stored settings are recalled. Leaves the campaign only what the folder cannot have brought with
// it: the user's own Pythons and files, and a JUnit file under the working folder. Throws UserError where it
// names anything else that `options` do not.
void distrust(CampaignState& stored, Options& options);

}  // namespace ulpfuzz
