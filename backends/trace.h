// The kernels, operators and crash stack of one call, as seen by rerunning it in a separate process.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "backends/probe/stack_log.h"

namespace ulpfuzz {

// Each part is empty where it cannot be seen.
struct Trace {
  // The GPU kernels in launch order, without repeats.
  std::vector<std::string> kernels;
  // The library's operators, sorted, without the plain ones that most calls run.
  std::vector<std::string> operators;
  // If a signal killed the call: the native functions, innermost first, and a key that is equal for two
  // crashes at the same place in the same build.
  std::vector<std::string> stack;
  std::string site;
  // The sorted ids of the native blocks that the call reaches and its nearest passing neighbour does not.
  std::vector<std::uint64_t> blocks;
};

// Drops the listed operators that match a glob in `plain`. The globs are matched without the namespace.
std::vector<std::string> telling_operators(const std::vector<std::string>& listed,
                                           const std::vector<std::string>& plain);

// Sets the stack and the site. `objects` holds globs for the library's own files.
void read_stack(const probe::StackLog& log, const std::vector<std::string>& objects, Trace& trace);

}  // namespace ulpfuzz
