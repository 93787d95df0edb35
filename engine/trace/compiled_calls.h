// The verdicts on the calls that a script made of its compiled functions.
#pragma once

#include <filesystem>

#include "oracles/compiled_oracle.h"

namespace ulpfuzz {

struct CompiledCall {
  // The compiler, such as "torch.compile", and the name of the function that it was given.
  std::string api;
  std::string function;
  // "file:line".
  std::string source;
  bool is_backward = false;
  CompiledVerdict verdict;
};

// Judges each line that backends/worker/comparisons.py wrote, so that one call's tensors are in memory at a
// time. A line that a crash has cut short is left out. Throws EnvironmentError for any other damage.
std::vector<CompiledCall> judge_compiled_calls(const std::filesystem::path& lines,
                                               const std::filesystem::path& values);

}  // namespace ulpfuzz
