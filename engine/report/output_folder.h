// A command's output folder: report.json, and a reproducer and a saved case for each finding.
#pragma once

#include <filesystem>
#include <optional>
#include <set>

#include "engine/report/report.h"

namespace ulpfuzz {

class OutputFolder {
 public:
  // Throws UserError where `wanted` holds anything. Nothing is written yet.
  explicit OutputFolder(std::optional<std::filesystem::path> wanted);

  // With no folder wanted, takes the first free of ulpfuzz-out, ulpfuzz-out-2 and so on.
  void create();
  // Call it as often as you like: every file is replaced whole, and the report last.
  void write(const Report& report);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool is_wanted_;
  // The ids of the findings that are on disk.
  std::set<std::string> written_;
};

}  // namespace ulpfuzz
