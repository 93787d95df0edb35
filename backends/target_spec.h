// From LIBRARY[:DEVICE][+MODE]...[@ENV] to a Python executable and its set-up.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "backends/target.h"

namespace ulpfuzz {

struct TargetSpec {
  std::string text;
  std::string library;
  std::string device = "cpu";
  std::vector<std::string> modes;
  // Empty for the Python on the PATH.
  std::string environment;

  // Whether the environment is a version number, which ulpfuzz installs into its own cache.
  [[nodiscard]] bool is_by_version() const {
    return !environment.empty() && environment.front() != '.' &&
           environment.find_first_not_of("0123456789.") == std::string::npos;
  }
};

// Throws UserError.
TargetSpec parse_target(const std::string& text, const std::vector<std::string>& libraries);

// Fills in everything except the library's version. Throws UserError for an unknown mode or a path that holds
// no Python, and EnvironmentError for a version that cannot be installed or a PATH with no Python.
TargetInfo resolve_target(TargetSpec spec, const Dialect& dialect);

}  // namespace ulpfuzz
