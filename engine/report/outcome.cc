#include "engine/report/outcome.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>

#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

// The rest are in report.json.
constexpr std::size_t kMostShownGaps = 40;

bool is_about_whole_run(const Unjudged& gap) {
  return gap.what == kWholeRun || gap.what == kWholeScript || gap.what == kAllResults || gap.what == kShards;
}

std::string why_nothing(const Cell& all) {
  if (all.calls == 0) return "no call was made";
  if (all.valid == 0) return "no call returned; the first " + all.refusal;
  return "no reference or other target could decide a call";
}

}  // namespace

bool Gate::allows(const Unjudged& gap) const {
  return std::ranges::any_of(allowed, [&](const std::string& glob) {
    return glob == gap.what || (!is_about_whole_run(gap) && fnmatch(glob.c_str(), gap.what.c_str(), 0) == 0);
  });
}

std::vector<const Unjudged*> open_gaps(const Report& report, const Gate& gate) {
  std::vector<const Unjudged*> open;
  for (const Unjudged& gap : report.unjudged) {
    if (!gate.allows(gap)) open.push_back(&gap);
  }
  return open;
}

RunOutcome outcome_of(const Report& report, const Gate& gate) {
  const auto fails = [&](const Finding& finding) { return fails_run(finding, report, gate.failing); };
  if (std::ranges::any_of(report.findings, fails)) return RunOutcome::kFail;
  return open_gaps(report, gate).empty() ? RunOutcome::kPass : RunOutcome::kIncomplete;
}

void add_run_gaps(Report& report, bool wants_values) {
  if (report.was_interrupted) report.add_gap({kWholeRun, "a signal ended the run before its budget"});
  // There may be more shards than ops.
  if (!report.shards.empty() && report.apis.empty()) return;
  for (std::size_t i = 0; i < report.targets.size(); ++i) {
    const std::string& name = report.targets[i].name;
    Cell all;
    for (const auto& [key, row] : report.cells) all += row[i];
    const auto is_shown_here = [&](const Finding& each) {
      return each.rank != Rank::kSuspect && std::ranges::count(each.failing, name) > 0;
    };
    if ((wants_values ? all.judged : all.valid) > 0 || std::ranges::any_of(report.findings, is_shown_here))
      continue;
    report.add_gap({kAllResults,
                    fmt::format("nothing was judged{}, because {}",
                                report.targets.size() > 1 ? " on " + one_line(name) : "", why_nothing(all))});
  }
}

void add_api_gaps(Report& report, const std::vector<std::string>& apis, bool wants_values) {
  for (const std::string& api : apis) {
    const auto counts = report.apis.find(api);
    const auto shows_it = [&](const Finding& each) {
      return each.rank != Rank::kSuspect && each.apis.contains(api);
    };
    if (counts == report.apis.end() || std::ranges::any_of(report.findings, shows_it)) continue;
    const Tally& tally = counts->second.tally;
    if ((wants_values ? tally.judged : tally.valid) > 0) continue;
    report.add_gap({api,
                    tally.valid == 0 ? "it " + counts->second.refusal
                                     : "no reference or other target could decide a call of it",
                    std::max<std::int64_t>(tally.calls, 1)});
  }
}

std::string incomplete_text(const Report& report, const Gate& gate) {
  const std::vector<const Unjudged*> open = open_gaps(report, gate);
  const auto of_run = std::ranges::find_if(
      open, [](const Unjudged* each) { return each->what == kWholeRun || each->what == kWholeScript; });
  const Unjudged& gap = **(of_run == open.end() ? open.begin() : of_run);
  return fmt::format(
      "Incomplete: {}{}.",
      is_about_whole_run(gap) ? gap.reason : fmt::format("{} was not judged ({})", gap.what, gap.reason),
      open.size() > 1 ? fmt::format("; {} more under \"Not judged\"", open.size() - 1) : "");
}

std::string gaps_text(const Report& report, const Gate& gate) {
  std::vector<Unjudged> gaps = report.unjudged;
  std::stable_partition(gaps.begin(), gaps.end(), [&](const Unjudged& each) { return !gate.allows(each); });
  std::vector<std::vector<std::string>> rows;
  for (const Unjudged& gap : std::span(gaps).first(std::min(gaps.size(), kMostShownGaps)))
    rows.push_back(
        {"  " + count_text(gap.count), gap.what, (gate.allows(gap) ? "(allowed) " : "") + gap.reason});
  std::string text = rows.empty() ? "" : "\nNot judged:\n" + table_text(rows);
  if (gaps.size() > rows.size())
    text += fmt::format("  and {} more, in report.json\n", gaps.size() - rows.size());
  return text;
}

std::string outcome_text(const Report& report, const Gate& gate) {
  const RunOutcome outcome = outcome_of(report, gate);
  return gaps_text(report, gate) +
         fmt::format("Outcome: {}.{}\n", name_of(outcome),
                     outcome == RunOutcome::kIncomplete
                         ? " To accept a gap, give its name or a glob to --allow-unjudged."
                         : "");
}

}  // namespace ulpfuzz
