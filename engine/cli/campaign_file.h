// A TOML file with options as its keys.
#pragma once

#include "engine/app/options.h"

namespace ulpfuzz {

struct CommandOptions {
  std::string name;
  std::set<std::string_view> options;
};

// Relative paths in the file are taken from the working folder, as a flag's are. A campaign's file may be
// given to the commands that go on from it, so a key that only `campaign` takes is left out. Returns a
// warning for each such key. Throws UserError with the file and line.
std::vector<std::string> read_campaign_file(const std::filesystem::path& file, const CommandOptions& command,
                                            const CommandOptions& campaign, Options& options);

}  // namespace ulpfuzz
