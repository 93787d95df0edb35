// Reads the last words of `judge`, `explain` or `diff` as Python would.
#pragma once

#include "engine/cli/flag_values.h"
#include "engine/trace/script.h"

namespace ulpfuzz {

inline const Flag kCodeFlag("c", "CODE", kCommandLine, as_text,
                            "Python code to run in the place of a script");
inline const Flag kKeepValuesFlag("keep-values", "", kCommandLine, parse_switch,
                                  "Save the script's tensor values, for reproducers that need no model");

struct ScriptWords {
  UserScript script;
  // This is the source of a module in the working folder that -m names, or else the script itself.
  UserScript source;
};

// Reads SCRIPT ARGS, -c CODE ARGS or -m MODULE ARGS, which "python" may precede. There is at least one word.
// Throws UserError.
ScriptWords parse_script(std::vector<std::string> words);
// The same for a command whose script may be `code`, or be missing.
ScriptWords script_of(std::string_view command, const std::optional<std::vector<std::string>>& given,
                      const std::string& code);

}  // namespace ulpfuzz
