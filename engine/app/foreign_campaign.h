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

// Before the stored settings are recalled. Leaves a stored target only a Python that is on the PATH or in the
// product's own environments. Throws UserError where the campaign names any other program, code or file to
// write that `options` do not.
void distrust(CampaignState& stored, Options& options);

}  // namespace ulpfuzz
