// Runs the command that the words of a command line name.
#pragma once

#include <string>
#include <vector>

#include "engine/cli/host.h"

namespace ulpfuzz {

// The first word is the program's name. Returns the exit status, or throws UserError, EnvironmentError or
// Interrupted.
int run_command(std::vector<std::string> words, const Host& host = {});

}  // namespace ulpfuzz
