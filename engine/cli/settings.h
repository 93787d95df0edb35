// Collects a command's settings from flags, a campaign file and a campaign's database.
#pragma once

#include "engine/cli/commands.h"

namespace ulpfuzz {

// Validates the values, with the home folder in the place of a path's "~". Throws UserError.
void add_setting(Settings& settings, const FlagInfo& flag, FlagValues values);

// Reads a TOML file that has options as its keys. Its relative paths start at the working folder, as a flag's
// do. A campaign's file may be given to the commands that go on from it, so a key that only `fuzz` takes is
// left out, with a warning. Throws UserError with the file and line.
void read_campaign_file(const std::filesystem::path& file, const std::vector<Subcommand>& commands,
                        Invocation& invocation);

// Returns the settings that a campaign's database stores, with absolute paths.
Settings settings_to_store(const Invocation& invocation);

// Returns whether any option was given that a resume could not change.
bool says_what_to_test(const Invocation& invocation);

// Adds the stored settings that the invocation lacks. Throws UserError where it asks for another campaign.
void recall_settings(Settings stored, Invocation& invocation);

}  // namespace ulpfuzz
