// Known-findings files: bugs that a team has accepted, which then do not fail a run. docs/gates.md has the
// format.
#pragma once

#include <filesystem>

#include "backends/target.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

struct KnownEntry {
  Location where;
  // These two are globs.
  std::string op;
  std::string device = "*";
  // Each of these matches anything if it is empty.
  std::string library;
  std::string oracle;
  std::string kind;
  std::set<DType> dtypes;
  // Conditions of the trigger, and modes of the target, that must all hold.
  std::set<std::string> when;
  std::set<std::string> modes;
  // These facts must all be in Finding::arguments.
  std::set<std::string> arguments;
  // Unless empty, one of these is the key of the finding's signature.
  std::set<std::string> causes;
  // Unless empty, one of these globs matches each API of the finding.
  std::vector<std::string> apis;
  // Each item is a sign and a release, such as ">=" and {2, 5}.
  std::vector<std::pair<std::string, std::vector<int>>> versions;
  Extended ceiling = kInfinity;
  Extended absolute = kInfinity;
  // If set, the entry also covers a call that passed before.
  bool admits_regression = false;
  std::string reason;
  std::string link;
  // A shipped entry is only about targets with exactly its modes. The user cannot mend it, so no run warns of
  // it.
  bool is_shipped = false;

  [[nodiscard]] bool is_about(const TargetInfo& target) const;
  [[nodiscard]] bool is_about(const std::string& op_name, DType dtype) const;
  // Ignores the size of the finding's error.
  [[nodiscard]] bool is_about(const Finding& finding, DType dtype, const TargetInfo& target) const;
};

// Indexes entries by op, so that entries for other ops do not slow matching. The entries must outlive it.
class KnownIndex {
 public:
  explicit KnownIndex(const std::vector<KnownEntry>& entries);
  [[nodiscard]] std::vector<const KnownEntry*> about(const std::string& op) const;

 private:
  std::multimap<std::string, const KnownEntry*> by_name_;
  std::vector<const KnownEntry*> by_glob_;
};

// Both throw UserError with the file and line. `parse_known` uses `file` only to name the text.
std::vector<KnownEntry> parse_known(std::string_view text, const std::filesystem::path& file);
std::vector<KnownEntry> read_known(const std::filesystem::path& file);
// Reads the .toml files of a folder, whose entries are then shipped ones.
std::vector<KnownEntry> read_shipped_known(const std::filesystem::path& folder);

// A finding has this condition if its case passed when a corpus was saved.
inline constexpr const char* kPassedBefore = "passed-before";

// Whether the finding's call passed when it was saved, on an older version, or on the old side of a `diff`.
bool is_regression(const Finding& finding, const std::vector<TargetInfo>& targets);

// This is the one place where a wrong result gets the rank of a regression.
void rank_regression(Finding& finding, const std::vector<TargetInfo>& targets);
// Takes away what `mark_known` has added.
void unmark_known(Finding& finding);

// A finding is known if entries cover it on every failing target, in every dtype, up to its worst error. An
// entry that also matches a target on which a regression passes is taken to describe another bug, unless it
// admits regressions. If only that rule or a ceiling is in the way, the finding's trigger says so.
void mark_known(Finding& finding, const KnownIndex& entries, const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
