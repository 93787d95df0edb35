// From the words of a command line to the command that they name.
#pragma once

#include <string>
#include <vector>

#include "engine/app/options.h"

namespace ulpfuzz {

// The first word is the program's name. Returns the exit status, or throws UserError, Unable or Interrupted.
int run_command(std::vector<std::string> words, const Host& host = {});

}  // namespace ulpfuzz
