// What a person reads: progress on standard error, and tables on standard output.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/results/results.h"

namespace ulpfuzz {

// Shows one live line on a terminal, or a plain line every ten seconds in a log.
class Progress {
 public:
  explicit Progress(const std::vector<Finding>& earlier);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Also announces each new finding above suspect, and each thing that a probe cannot watch.
  void show(const Results& results);

 private:
  bool is_terminal_;
  double last_logged_ = 0;
  std::set<std::string> announced_;
  std::set<std::string> noted_;
};

// Aligns the columns. On a terminal, the last column wraps to fit.
std::string table_text(const std::vector<std::vector<std::string>>& rows);

// Returns a table of the findings that are above suspect and not known, or nothing if there are none.
std::string findings_text(const Results& results);
// Returns a table with a row for each cause, including the suspect and the known ones.
std::string listing_of_findings(const Results& results);
// Names each finding's first bad version, if the targets differ in version.
std::string versions_text(const Results& results);
// Counts the known findings, and lists the entries whose calls did not fail.
std::string known_text(const Results& results);
std::string targets_text(const Results& results);
// Sums up a campaign's earlier runs.
std::string resume_text(const Results& results, bool is_spent);
// Gives the totals and the coverage.
std::string effort_text(const Results& results);
std::string folder_text(const std::string& folder);

// Gives the findings above suspect, the totals, and the paths of the reports.
std::string closing_text(const Results& results, const std::string& folder);

// Returns text like "torch 2.5.1 on cpu (/path/to/python)".
std::string target_text(const TargetInfo& target);
// Returns text like "12,345".
std::string count_text(std::int64_t count);
// Returns text like "99.5%", or "-" if `whole` is 0.
std::string share_text(std::int64_t part, std::int64_t whole);

}  // namespace ulpfuzz
