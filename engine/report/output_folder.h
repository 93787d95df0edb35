// A command's output folder: report.json, report.html, and a reproducer and a saved case for each finding.
#pragma once

#include <filesystem>
#include <optional>
#include <set>

#include "engine/report/outcome.h"

namespace ulpfuzz {

inline constexpr std::string_view kDatabaseName = "campaign.sqlite";

class OutputFolder {
 public:
  enum class Use : std::uint8_t { kNew, kAgain };
  // For a new use, throws UserError where `wanted` holds anything. Nothing is written yet.
  OutputFolder(std::optional<std::filesystem::path> wanted, Gate gate, Use use = Use::kNew);

  // With no folder wanted, takes the first free of ulpfuzz-out, ulpfuzz-out-2 and so on.
  void create();
  // Removes the folders that `create` made, where they are still empty.
  void abandon() const;
  // Call it as often as you like: every file is replaced whole, and report.json last. A finding's files are
  // written only where they are missing.
  void write(const Report& report);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool is_wanted_;
  Gate gate_;
  // From the innermost.
  std::vector<std::filesystem::path> made_;
};

}  // namespace ulpfuzz
