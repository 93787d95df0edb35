// What a person reads: progress on standard error, and tables on standard output.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "engine/report/report.h"

namespace ulpfuzz {

// One live line on a terminal. In a log, a plain line every ten seconds.
class Progress {
 public:
  explicit Progress(const std::vector<Finding>& earlier);
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress();

  // Also announces each new finding above suspect, and each thing that a probe cannot watch.
  void show(const Report& report);

 private:
  bool is_terminal_;
  double last_logged_ = 0;
  std::set<std::string> announced_;
  std::set<std::string> noted_;
};

// Aligns the columns. On a terminal, the last one wraps to fit.
std::string table_text(const std::vector<std::vector<std::string>>& rows);

// A table of the findings above suspect that are not known, or nothing.
std::string findings_text(const Report& report);
// For each finding, its first bad version, where targets differ in that.
std::string versions_text(const Report& report);
// How many findings are known, and the entries that did not fail.
std::string known_text(const Report& report);
std::string targets_text(const Report& report);
// Of the runs so far.
std::string resume_text(const Report& report, bool is_spent);
// The totals and the coverage.
std::string effort_text(const Report& report);
std::string folder_text(const std::string& folder);

// The findings above suspect, the totals, and where the rest is.
std::string closing_text(const Report& report, const std::string& folder);

// "torch 2.5.1 on cpu (/path/to/python)"
std::string target_text(const TargetInfo& target);
// "12,345"
std::string count_text(std::int64_t count);
// "99.5%", or "-" of nothing.
std::string share_text(std::int64_t part, std::int64_t whole);

}  // namespace ulpfuzz
