#include "engine/results/outcome.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/glob.h"

namespace ulpfuzz {
namespace {

std::string why_nothing(const Cell& all) {
  if (all.calls == 0) return "no call was made";
  if (all.valid == 0) return "no call returned; the first " + all.refusal;
  return "no reference or other target could decide a call";
}

}  // namespace

bool Gate::allows(const Unjudged& gap) const {
  return std::ranges::count(allowed, gap.what) > 0 ||
         (!is_about_whole_run(gap) && matches_any_glob(allowed, gap.what));
}

std::vector<const Unjudged*> open_gaps(const Results& results, const Gate& gate) {
  std::vector<const Unjudged*> open;
  for (const Unjudged& gap : results.unjudged) {
    if (!gate.allows(gap)) open.push_back(&gap);
  }
  return open;
}

RunOutcome outcome_of(const Results& results, const Gate& gate) {
  const auto fails = [&](const Finding& finding) { return fails_run(finding, results, gate.failing); };
  if (std::ranges::any_of(results.findings, fails)) return RunOutcome::kFail;
  return open_gaps(results, gate).empty() ? RunOutcome::kPass : RunOutcome::kIncomplete;
}

void add_run_gaps(Results& results, bool wants_values) {
  if (results.was_interrupted) results.add_gap({kWholeRun, "a signal ended the run before its budget"});
  // There may be more shards than ops.
  if (!results.shards.empty() && results.apis.empty()) return;
  for (std::size_t i = 0; i < results.targets.size(); ++i) {
    const std::string& name = results.targets[i].name;
    const Cell all = results.total_on(i);
    const auto is_shown_here = [&](const Finding& each) {
      return each.rank != Rank::kSuspect && std::ranges::count(each.failing, name) > 0;
    };
    if ((wants_values ? all.judged : all.valid) > 0 || std::ranges::any_of(results.findings, is_shown_here))
      continue;
    results.add_gap({kAllResults, fmt::format("nothing was judged{}, because {}",
                                              results.targets.size() > 1 ? " on " + one_line(name) : "",
                                              why_nothing(all))});
  }
}

void add_api_gaps(Results& results, const std::vector<std::string>& apis, bool wants_values) {
  for (const std::string& api : apis) {
    const auto counts = results.apis.find(api);
    const auto shows_it = [&](const Finding& each) {
      return each.rank != Rank::kSuspect && each.apis.contains(api);
    };
    if (counts == results.apis.end() || std::ranges::any_of(results.findings, shows_it)) continue;
    const Tally& tally = counts->second.tally;
    if ((wants_values ? tally.judged : tally.valid) > 0) continue;
    results.add_gap({api,
                     tally.valid == 0 ? "it " + counts->second.refusal
                                      : "no reference or other target could decide a call of it",
                     std::max<std::int64_t>(tally.calls, 1)});
  }
}

}  // namespace ulpfuzz
