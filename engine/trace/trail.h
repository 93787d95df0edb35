// Compares two runs of one script, by the trails of calls that backends/worker/trail.py writes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>

namespace ulpfuzz {

// The first place at which two runs do different things.
struct Divergence {
  // "file:line".
  std::string source;
  // What each run does there, such as "calls torch.neg(t1: float32[3]) -> t2: float32[3]".
  std::string first;
  std::string second;
};

// Empty where both runs make the same calls in the same order, on tensors of the same origin and form.
// Python's floats need only agree to float32's rounding, since a script may compute them from tensors.
std::optional<Divergence> first_divergence(const std::filesystem::path& first_trail,
                                           const std::filesystem::path& second_trail);

}  // namespace ulpfuzz
