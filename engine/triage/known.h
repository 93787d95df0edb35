// Known-findings files: faults that a team has accepted, which then do not fail a run. docs/gates.md has the
// format.
#pragma once

#include <filesystem>

#include "backends/target.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

struct KnownEntry {
  Location where;
  // Globs.
  std::string op;
  std::string device = "*";
  // Each is any where it is empty.
  std::string library;
  std::string oracle;
  std::string kind;
  std::set<DType> dtypes;
  // Conditions of the trigger, and modes of the target, that must all hold.
  std::set<std::string> when;
  std::set<std::string> modes;
  // Such as ">=" with 2, 5.
  std::vector<std::pair<std::string, std::vector<int>>> versions;
  Wide ceiling = kInfinity;
  std::string reason;
  std::string link;

  [[nodiscard]] bool is_about(const TargetInfo& target) const;
  [[nodiscard]] bool is_about(const std::string& op_name, DType dtype) const;
  // Whatever the size of its error.
  [[nodiscard]] bool is_about(const Finding& finding, DType dtype, const TargetInfo& target) const;
};

// Throws UserError with the file and line.
std::vector<KnownEntry> read_known(const std::filesystem::path& file);

// A finding is known if entries cover it on every failing target, in every dtype, up to its worst error.
// Where only a ceiling is in the way, its trigger says so.
void mark_known(Finding& finding, const std::vector<KnownEntry>& entries,
                const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
