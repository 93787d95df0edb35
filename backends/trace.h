// What one call ran, as a process of its own showed it.
#pragma once

#include <string>
#include <vector>

#include "backends/probe/stack_log.h"

namespace ulpfuzz {

// Each part is empty where it cannot be seen.
struct Trace {
  // On a GPU, in their order and each once.
  std::vector<std::string> kernels;
  // The library's, sorted, and without the plain ones that most calls run.
  std::vector<std::string> operators;
  // Where a signal killed it: the native functions from the innermost, and a key that is equal for two
  // deaths in one place of one build.
  std::vector<std::string> stack;
  std::string site;
};

// Takes the names as a worker lists them. `plain` holds globs for names with no namespace.
std::vector<std::string> telling_operators(const std::vector<std::string>& listed,
                                           const std::vector<std::string>& plain);

// Sets the stack and the site. `objects` holds globs for the library's own files.
void read_stack(const probe::StackLog& log, const std::vector<std::string>& objects, Trace& trace);

}  // namespace ulpfuzz
