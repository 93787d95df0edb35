// A user's function, as FILE.py:FUNC or PACKAGE:FUNC names it.
#pragma once

#include <string>

namespace ulpfuzz {

struct Callable {
  // The folder that holds the module. Empty for an installed module.
  std::string folder;
  std::string module;
  // The module's name in calls and reproducers. It is `module`, unless that is taken or not an identifier.
  std::string alias;
  std::string function;

  [[nodiscard]] std::string api() const { return alias + '.' + function; }
};

// Parses the name without importing any Python. Throws UserError.
Callable parse_callable(const std::string& text);

}  // namespace ulpfuzz
