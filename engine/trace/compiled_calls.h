// The verdicts on a script's calls that ran beside a twin: compiled functions, fused operators, fast paths
// and custom gradients.
#pragma once

#include <filesystem>

#include "oracles/compiled_oracle.h"

namespace ulpfuzz {

struct CompiledCall {
  // The compiler, such as "torch.compile", and the name of the function that it was given. For a call that
  // no compiler made, this is its own API and no name.
  std::string api;
  std::string function;
  // "file:line".
  std::string source;
  std::string module;
  bool is_backward = false;
  // The call is a step of another's twin. It may show a bug, and leaves no gap.
  bool is_aside = false;
  // What the call was compared with, such as "the uncompiled call".
  std::string reference;
  // What compiling its modules alone has shown of a failure, as the end of a sentence.
  std::string narrowing;
  // The call's number in the recording, where a description may decide it instead.
  std::optional<std::size_t> stands_for;
  CompiledVerdict verdict;
};

// Judges each line that backends/worker/comparisons.py wrote, so that one call's tensors are in memory at a
// time. A line that a crash has cut short is left out. Throws EnvironmentError for any other damage.
std::vector<CompiledCall> judge_compiled_calls(const std::filesystem::path& lines,
                                               const std::filesystem::path& values);

}  // namespace ulpfuzz
