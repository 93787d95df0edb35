// The script that the last words of `judge` or `diff` name, as Python would read them.
#pragma once

#include "engine/app/options.h"
#include "engine/record/script.h"

namespace ulpfuzz {

// From SCRIPT ARGS, -c CODE ARGS or -m MODULE ARGS, which "python" may precede. There is at least one word.
// For a module in the working folder, `options` get the library that it imports. Throws UserError.
UserScript script_in(std::vector<std::string> words, Options& options);

}  // namespace ulpfuzz
