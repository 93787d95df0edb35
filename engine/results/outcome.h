// How a run ends: it passes, fails, or is incomplete. The exit status and every report take that from here.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "engine/results/results.h"

namespace ulpfuzz {

enum class RunOutcome : std::uint8_t { kPass, kFail, kIncomplete };
inline constexpr std::array<std::string_view, 3> kOutcomeNames = {"pass", "fail", "incomplete"};
inline std::string_view name_of(RunOutcome outcome) {
  return kOutcomeNames[static_cast<std::size_t>(outcome)];
}

// The names of gaps in the run as a whole. No wildcard accepts one, so that '*' cannot pass a cancelled job.
inline constexpr const char* kWholeRun = "run";
inline constexpr const char* kWholeScript = "script";
inline constexpr const char* kAllResults = "results";
inline constexpr const char* kShards = "shards";

// What a run must meet to pass.
struct Gate {
  std::set<Rank> failing = {Rank::kCrash, Rank::kRegression, Rank::kWrong};
  // Globs for the gaps that the user accepts.
  std::vector<std::string> allowed;

  [[nodiscard]] bool allows(const Unjudged& gap) const;
};

// The gaps that make the run incomplete, unless a finding fails it.
std::vector<const Unjudged*> open_gaps(const Results& results, const Gate& gate);
RunOutcome outcome_of(const Results& results, const Gate& gate);

// Interim reports carry this gap, so that what a killed run leaves on disk does not read as a pass.
inline Unjudged unfinished_run() { return {kWholeRun, "the run has not reached the end of its budget"}; }

// Adds the gaps that any run can have: a signal ended it, or it judged nothing on a target. Without
// `wants_values`, the oracles decide no elements, and a call that returns counts as judged.
void add_run_gaps(Results& results, bool wants_values);
// Adds a gap for each of `apis` that was to be called, and had no judged call.
void add_api_gaps(Results& results, const std::vector<std::string>& apis, bool wants_values);

inline bool is_about_whole_run(const Unjudged& gap) {
  return gap.what == kWholeRun || gap.what == kWholeScript || gap.what == kAllResults || gap.what == kShards;
}

}  // namespace ulpfuzz
