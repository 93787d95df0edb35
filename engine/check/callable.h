// A user's function, as FILE.py:FUNC or PACKAGE:FUNC names it.
#pragma once

#include <string>

namespace ulpfuzz {

struct Callable {
  // Where its module is found. Empty for an installed one.
  std::string folder;
  std::string module;
  // What calls and reproducers know the module by: its own name, unless that is taken or is no plain name.
  std::string alias;
  std::string function;

  [[nodiscard]] std::string api() const { return alias + '.' + function; }
};

// Reads no Python. Throws UserError.
Callable parse_callable(const std::string& text);

}  // namespace ulpfuzz
