// Reads the last words of `judge` or `diff` as Python would.
#pragma once

#include "engine/trace/script.h"

namespace ulpfuzz {

struct ScriptWords {
  UserScript script;
  // This is the source of a module in the working folder that -m names, or else the script itself.
  UserScript source;
};

// Reads SCRIPT ARGS, -c CODE ARGS or -m MODULE ARGS, which "python" may precede. There is at least one word.
// Throws UserError.
ScriptWords parse_script(std::vector<std::string> words);

}  // namespace ulpfuzz
