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
  // Those of Finding::arguments that must all hold.
  std::set<std::string> arguments;
  // Such as ">=" with 2, 5.
  std::vector<std::pair<std::string, std::vector<int>>> versions;
  Wide ceiling = kInfinity;
  Wide absolute = kInfinity;
  // It also covers a failure of what passed before.
  bool admits_regression = false;
  std::string reason;
  std::string link;

  [[nodiscard]] bool is_about(const TargetInfo& target) const;
  [[nodiscard]] bool is_about(const std::string& op_name, DType dtype) const;
  // Whatever the size of its error.
  [[nodiscard]] bool is_about(const Finding& finding, DType dtype, const TargetInfo& target) const;
};

// The entries by op, so that matching takes no longer with each entry for another op. They outlive it.
class KnownIndex {
 public:
  explicit KnownIndex(const std::vector<KnownEntry>& entries);
  [[nodiscard]] std::vector<const KnownEntry*> about(const std::string& op) const;

 private:
  std::multimap<std::string, const KnownEntry*> by_name_;
  std::vector<const KnownEntry*> by_glob_;
};

// Each throws UserError with the file and line. In the first, `file` only names the text.
std::vector<KnownEntry> parse_known(std::string_view text, const std::filesystem::path& file);
std::vector<KnownEntry> read_known(const std::filesystem::path& file);

// Among a finding's conditions, where its case passed when a corpus was saved.
inline constexpr const char* kPassedBefore = "passed-before";

// Whether its call passed when it was saved, on an older version, or on the old side of a comparison.
bool is_regression(const Finding& finding, const std::vector<TargetInfo>& targets);

// Takes away what `mark_known` has added.
void unmark_known(Finding& finding);

// A finding is known if entries cover it on every failing target, in every dtype, up to its worst error.
// An entry that is about a target where a regression passes is taken to be for another fault, unless it
// admits regressions. Where only that or a ceiling is in the way, the finding's trigger says so.
void mark_known(Finding& finding, const KnownIndex& entries, const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
