// A report.json, read back.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace ulpfuzz {

struct SavedTarget {
  std::string name;
  std::string library;
  std::string version;
  std::string device;
  std::vector<std::string> modes;
  std::string hardware;
};

struct SavedElement {
  std::string observed;
  std::string expected;
  std::optional<double> error;
  std::optional<double> bound;
  std::optional<double> ulps;
};

struct SavedFinding {
  std::string id;
  std::string op;
  std::string rank;
  std::string oracle;
  std::string symptom;
  std::string summary;
  std::vector<std::string> apis;
  std::vector<std::string> dtypes;
  std::vector<std::string> conditions;
  std::vector<std::string> kernels;
  std::vector<SavedTarget> failing;
  std::vector<SavedTarget> passing;
  std::optional<SavedElement> element;
  // The dtype that the element is of.
  std::string dtype;
  std::optional<double> worst_ulps;
  bool is_known = false;
  std::filesystem::path reproducer;
};

// `folder` is a command's output folder, or its report.json. Throws UserError.
std::vector<SavedFinding> read_findings(std::filesystem::path folder);

}  // namespace ulpfuzz
