// A command's output folder: report.json, report.html, and a reproducer and a saved case for each finding.
#pragma once

#include <filesystem>
#include <optional>
#include <set>

#include "core/base/folder.h"
#include "engine/results/outcome.h"

namespace ulpfuzz {

inline constexpr std::string_view kDatabaseName = "campaign.sqlite";

// Whether the path is a folder that holds nothing but an empty findings/ and files of these names.
bool holds_only(const std::filesystem::path& folder, const std::set<std::string>& names = {});

class OutputFolder {
 public:
  enum class Use : std::uint8_t { kNew, kAgain };
  // For a new use, throws UserError where `wanted` holds anything but the empty findings/ of a killed run.
  // Nothing is written yet.
  OutputFolder(std::optional<std::filesystem::path> wanted, Gate gate, Use use = Use::kNew);

  // With no folder wanted, takes the first free of ulpfuzz-out, ulpfuzz-out-2 and so on.
  void create();
  // Lets only its owner into the folder. `write` does so for a report that holds a script's values.
  void keep_private() const;
  // Removes the folders that `create` made, where they are still empty.
  void abandon() const;
  // May be called repeatedly: every file is replaced whole, and report.json last. A finding's files are
  // written only where they are missing.
  void write(const Results& results);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  bool is_wanted_;
  Gate gate_;
  // The folders that `create` made, innermost first.
  std::vector<std::filesystem::path> made_;
  std::optional<FolderLock> lock_;
};

}  // namespace ulpfuzz
