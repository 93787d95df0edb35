// Reruns a call under NVIDIA's compute-sanitizer, which sees the stray reads that guard bytes cannot.
#pragma once

#include <string>

#include "backends/target.h"
#include "engine/generate/prepare.h"

namespace ulpfuzz {

struct SanitizerReport {
  bool has_errors = false;
  // These are the sanitizer's first lines about the errors.
  std::string text;
};

// Looks on the PATH, and then in the CUDA toolkit. Throws EnvironmentError where it is not installed.
std::string find_sanitizer();

// Throws EnvironmentError where the sanitizer gives no verdict.
SanitizerReport sanitize(const std::string& program, const TestCase& test, const TargetInfo& target,
                         const Dialect& dialect);

}  // namespace ulpfuzz
