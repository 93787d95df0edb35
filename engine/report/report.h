// What a command did and found.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/report/script_report.h"
#include "engine/search/changes.h"
#include "engine/search/guide.h"
#include "engine/search/tally.h"
#include "engine/triage/finding.h"
#include "engine/triage/known.h"

namespace ulpfuzz {

inline constexpr std::string_view kNotReached = "was not reached before the campaign ended";

struct ApiTally {
  Tally tally;
  bool has_reference = false;
  // "description", or what the learner starts from.
  std::string source = "description";
  // The calls that learning it took, which are no part of the tally.
  std::int64_t experiments = 0;
  // Why it has had no valid call, if it has had none.
  std::string refusal{kNotReached};
  // The described ops that it spells.
  std::set<std::string> ops;

  ApiTally& operator+=(const ApiTally& other);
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

// Of one op and dtype on one target.
struct Cell {
  std::int64_t calls = 0;
  std::int64_t valid = 0;
  std::int64_t judged = 0;
  std::int64_t failed = 0;
  // The largest error over its bound in a call that did not fail, and how the first that did not return
  // ended.
  Wide worst_ratio = 0;
  std::string refusal;

  Cell& operator+=(const Cell& other);
};

// What `check` held a user's kernel to.
struct KernelReport {
  std::string kernel;
  std::string reference;
  enum class Method : std::uint8_t { kDescription, kTraced, kFloat64 };
  Method method = Method::kDescription;
  // The ops of a traced formula, or why there is none.
  std::vector<std::string> steps;
  std::string obstacle;
  std::vector<std::string> notes;
};

// Between the old and the new side of a comparison, besides the findings.
struct Differences {
  ContrastCounts of_campaign{};
  ContrastCounts of_script{};
  std::vector<Change> changes;
  std::vector<std::string> come;
  std::vector<std::string> gone;
};

// An entry of a known-findings file whose calls were made, and did not fail in its way.
struct UnseenEntry {
  KnownEntry entry;
  std::int64_t calls = 0;
};

// Something that the run was asked about, and did not decide.
struct Unjudged {
  // The name that --allow-unjudged goes by, such as an API.
  std::string what;
  std::string reason;
  std::int64_t count = 1;
};

inline constexpr int kReportFormat = 1;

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
  // By op and dtype, one for each target.
  std::map<std::pair<std::string, DType>, std::vector<Cell>> cells;
  // The entries that were applied, and those of them that were not needed.
  std::vector<KnownEntry> known;
  std::vector<UnseenEntry> unseen;
  std::vector<Unjudged> unjudged;
  std::optional<Differences> differences;
  std::optional<ScriptReport> script;
  std::optional<KernelReport> kernel;
  // Such as "2/4", for each shard that it holds.
  std::set<std::string> shards;
  // Of a sweep, as SVG.
  std::vector<std::string> plots;

  void count(const Trial& trial, const Exam& exam, bool is_repeat);
  // Gaps with one name and reason are counted together.
  void add_gap(Unjudged gap);
  // The counts of other calls on the same targets, or with `first_target` on those from that one on.
  void add_counts(const Report& other, std::size_t first_target = 0);
  // The same, with the place here of each of the other's targets.
  void add_counts(const Report& other, const std::vector<std::size_t>& places);
  // The entries alone decide which findings are known, whatever marks those had.
  void apply_known(const std::vector<KnownEntry>& entries);
};

// By rank, and then by id.
std::vector<const Finding*> by_urgency(const std::vector<Finding>& findings);

// It is at one of the ranks and not known, and in a comparison it is new.
bool fails_run(const Finding& finding, const Report& report, const std::set<Rank>& failing);

// Among the targets that differ only in version. Each is null where there is none.
struct VersionSpan {
  const TargetInfo* last_good = nullptr;
  const TargetInfo* first_bad = nullptr;
  const TargetInfo* first_fixed = nullptr;
};
VersionSpan version_span(const Finding& finding, const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
