// Reruns a call under NVIDIA's compute-sanitizer, which sees the stray reads that guard bytes cannot.
#pragma once

#include <string>

#include "backends/target.h"
#include "engine/generate/trial.h"

namespace ulpfuzz {

struct SanitizerReport {
  bool has_errors = false;
  // Its first lines about them.
  std::string text;
};

// On the PATH, or in the CUDA toolkit. Throws Unable where it is not installed.
std::string find_sanitizer();

// Throws Unable where the sanitizer gives no verdict.
SanitizerReport sanitize(const std::string& program, const Trial& trial, const TargetInfo& target,
                         const Dialect& dialect);

}  // namespace ulpfuzz
