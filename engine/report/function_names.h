// Which functions a campaign reached, by name where the object has symbols.
#pragma once

#include <string>
#include <vector>

#include "backends/probe_store.h"

namespace ulpfuzz {

struct ReachedFunction {
  std::uint32_t address = 0;
  std::int64_t reached = 0;
  std::int64_t blocks = 0;
  // The name is demangled. It is empty if no symbol starts at the address, or the file cannot be read.
  std::string name;
};

// Returns the functions in the order of their addresses.
std::vector<ReachedFunction> reached_functions(const ReachedObject& object);

}  // namespace ulpfuzz
