// What a command did and found.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "engine/feedback/feedback.h"
#include "engine/results/changes.h"
#include "engine/results/model_search_results.h"
#include "engine/results/script_results.h"
#include "engine/results/tally.h"
#include "engine/triage/extent.h"
#include "engine/triage/finding.h"
#include "engine/triage/known.h"
#include "engine/triage/urgency.h"
#include "oracles/compiled_oracle.h"

namespace ulpfuzz {

inline constexpr std::string_view kNotReached = "was not reached before the campaign ended";

struct ApiTally {
  Tally tally;
  bool has_reference = false;
  // This is "description", or names what the learner starts from.
  std::string source = "description";
  // The calls that it took to learn the API. The tally leaves them out.
  std::int64_t experiments = 0;
  // Why the API has had no valid call, if it has had none.
  std::string refusal{kNotReached};
  // The described ops that are bound to the API.
  std::set<std::string> ops;

  ApiTally& operator+=(const ApiTally& other);
};

struct Milestone {
  double seconds = 0;
  std::int64_t calls = 0;
  std::int64_t blocks = 0;
};

struct CoverageResults {
  Signals feedback;
  Signals measured;
  Feedback::Summary summary;
  std::vector<Milestone> timeline;
  // What could not be measured, and why.
  std::vector<std::string> notes;
};

// Counts the calls of one op and dtype on one target.
struct Cell {
  std::int64_t calls = 0;
  std::int64_t valid = 0;
  std::int64_t judged = 0;
  std::int64_t failed = 0;
  // The largest ratio of error to bound among the calls that did not fail.
  Extended worst_ratio = 0;
  // How the first call that did not return ended.
  std::string refusal;

  Cell& operator+=(const Cell& other);
};

// What `check` held a user's kernel to.
struct KernelResults {
  std::string kernel;
  std::string reference;
  enum class Method : std::uint8_t { kDescription, kTraced, kFloat64 };
  Method method = Method::kDescription;
  // The ops of a traced formula, or why there is none.
  std::vector<std::string> steps;
  std::string obstacle;
  std::vector<std::string> notes;
};

// What differs between the old and the new side of a comparison, besides the findings.
struct Differences {
  ContrastCounts of_campaign{};
  ContrastCounts of_script{};
  std::vector<Change> changes;
  std::vector<std::string> come;
  std::vector<std::string> gone;
};

// A known-findings entry whose calls were made, but never failed as the entry says.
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

struct Results {
  std::uint64_t seed = 0;
  std::vector<TargetInfo> targets;
  // The time leaves out start-up.
  double seconds = 0;
  Tally totals;
  std::int64_t unconfirmed = 0;
  bool was_interrupted = false;
  std::map<std::string, ApiTally> apis;
  CoverageResults coverage;
  // The bytes that one call of the large tier may take, or 0 if the tier is off.
  std::int64_t large_memory = 0;
  // The findings are in the order found.
  std::vector<Finding> findings;
  // Each op and dtype has one cell for each target.
  std::map<std::pair<std::string, DType>, std::vector<Cell>> cells;
  // The known-findings entries that were applied, and those among them that matched no finding.
  std::vector<KnownEntry> known;
  std::vector<UnseenEntry> unseen;
  std::vector<Unjudged> unjudged;
  std::optional<Differences> differences;
  std::optional<ScriptResults> script;
  std::optional<KernelResults> kernel;
  std::optional<ModelSearchResults> model;
  // The shards that these results hold, such as "2/4".
  std::set<std::string> shards;
  // A sweep's plots, as SVG.
  std::vector<std::string> plots;

  void count(const TestCase& test, const Evaluation& evaluation, bool is_repeat);
  // Counts one call of a compiled function under the name of its compiler.
  void count_compiled(const std::string& api, const CompiledVerdict& verdict, std::size_t target);
  [[nodiscard]] Cell total_on(std::size_t target) const;
  // Gaps with one name and reason are counted together.
  void add_gap(Unjudged gap);
  // Adds the counts of other calls, whose targets are these results' targets from `first_target` on.
  void add_counts(const Results& other, std::size_t first_target = 0);
  // Here `places` gives the index, in these results, of each of the other's targets.
  void add_counts(const Results& other, const std::vector<std::size_t>& places);
  // Marks the findings that the entries cover as known, and clears every earlier mark.
  void apply_known(const std::vector<KnownEntry>& entries);
};

// A finding fails a run if it has one of the ranks and is not known. In a comparison, it must also be new.
bool fails_run(const Finding& finding, const Results& results, const std::set<Rank>& failing);

// Places a finding among targets that differ only in version. A pointer is null if no target fits.
struct VersionSpan {
  const TargetInfo* last_good = nullptr;
  const TargetInfo* first_bad = nullptr;
  const TargetInfo* first_fixed = nullptr;
};
VersionSpan version_span(const Finding& finding, const std::vector<TargetInfo>& targets);

}  // namespace ulpfuzz
