// What a command did and found.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/search/guide.h"
#include "engine/search/tally.h"
#include "engine/triage/finding.h"

namespace ulpfuzz {

struct ApiTally {
  Tally tally;
  bool has_reference = false;
  // "description", or what the learner starts from.
  std::string_view source = "description";
  // The calls that learning it took, which are no part of the tally.
  std::int64_t experiments = 0;
  // Why it has had no valid call, if it has had none.
  std::string refusal = "was not reached before the campaign ended";
};

struct Milestone {
  double seconds = 0;
  std::int64_t calls = 0;
  std::int64_t blocks = 0;
};

struct CoverageReport {
  Signals feedback;
  Signals measured;
  Guide::Summary summary;
  std::vector<Milestone> timeline;
  // What could not be measured, and why.
  std::vector<std::string> notes;
};

struct Report {
  std::uint64_t seed = 0;
  std::vector<TargetInfo> targets;
  // Without start-up.
  double seconds = 0;
  Tally totals;
  std::int64_t unconfirmed = 0;
  bool was_interrupted = false;
  std::map<std::string, ApiTally> apis;
  CoverageReport coverage;
  // What one call of the large tier might take, or 0.
  std::int64_t large_memory = 0;
  // In the order found.
  std::vector<Finding> findings;
};

// By rank, and then by id.
std::vector<const Finding*> by_urgency(const std::vector<Finding>& findings);

// report.json. docs/findings.md has the format.
std::string report_json(const Report& report, const Dialect& dialect);

}  // namespace ulpfuzz
