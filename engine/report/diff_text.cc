#include "engine/report/diff_text.h"

#include <fmt/format.h>

#include <numeric>

#include "core/base/error.h"
#include "engine/report/model_text.h"
#include "engine/report/outcome_text.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

using Rows = std::vector<std::vector<std::string>>;

// What gets worse is listed in full. Other lists are cut to these lengths, and report.json has the rest.
constexpr std::size_t kMostRows = 25;
constexpr std::size_t kMostNames = 12;

std::string section(std::string_view title, Rows rows, bool is_whole) {
  const std::size_t count = rows.size();
  if (count == 0) return "";
  if (!is_whole) rows.resize(std::min(count, kMostRows));
  for (auto& row : rows) row.front().insert(0, "  ");
  return fmt::format(
      "{} ({}):\n{}{}\n", title, count, table_text(rows),
      count > rows.size() ? fmt::format("  and {} more, in report.json\n", count - rows.size()) : "");
}

std::string at_sources(const auto& sources) {
  return sources.empty() ? "" : fmt::format("; at {}", fmt::join(sources, ", "));
}

std::string other_dtypes(const Finding& finding) {
  std::vector<std::string_view> names;
  for (const DType dtype : finding.dtypes) {
    if (dtype != finding.dtype) names.push_back(name_of(dtype));
  }
  return names.empty() ? "" : fmt::format("; also in {}", fmt::join(names, ", "));
}

// The findings' rows, grouped by the heading that they go under.
struct Sorted {
  Rows regressions;
  Rows exceptions;
  Rows fixes;
  Rows unsettled;
  Rows shared;
  std::size_t blocking = 0;
};

Sorted sorted_findings(const Results& results) {
  Sorted sorted;
  for (const Finding* finding : by_urgency(results.findings)) {
    const Standing standing = finding->standing(results.targets.front().name);
    Rows* rows = standing == Standing::kShared
                     ? &sorted.shared
                     : (standing == Standing::kFix ? &sorted.fixes : &sorted.regressions);
    if (standing == Standing::kUnsettled || finding->rank == Rank::kSuspect) rows = &sorted.unsettled;
    if (finding->symptom == Symptom::kRaises) rows = &sorted.exceptions;
    if (finding->known) continue;
    sorted.blocking += standing == Standing::kRegression ? 1 : 0;
    rows->push_back({std::string(name_of(finding->rank)), finding->id, std::string(name_of(finding->dtype)),
                     finding->summary() + (standing == Standing::kRegression ? other_dtypes(*finding) : "") +
                         (finding->modules.empty() ? "" : "; first in " + finding->modules.front()) +
                         at_sources(finding->sources)});
  }
  return sorted;
}

Rows changes_of(const Differences& differences, Change::Kind first, Change::Kind last) {
  Rows rows;
  for (const Change& each : differences.changes) {
    if (each.kind < first || each.kind > last) continue;
    rows.push_back({*each.apis.begin(), each.what + at_sources(each.sources)});
    if (first != last)
      rows.back().insert(rows.back().begin(), std::string(kChangeNames[static_cast<std::size_t>(each.kind)]));
  }
  return rows;
}

std::string contrasts_text(std::string_view of, const ContrastCounts& counts) {
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    if (counts[i] > 0) parts.push_back(fmt::format("{} {}", count_text(counts[i]), kContrastNames[i]));
  }
  const std::int64_t total = std::accumulate(counts.begin(), counts.end(), std::int64_t{0});
  return total == 0 ? "" : fmt::format("Of {} {}: {}.\n", count_text(total), of, fmt::join(parts, ", "));
}

std::string names_text(std::string_view title, const std::vector<std::string>& names) {
  if (names.empty()) return "";
  const std::span shown = std::span(names).first(std::min(names.size(), kMostNames));
  return fmt::format("{} ({}): {}{}\n\n", title, names.size(), fmt::join(shown, ", "),
                     shown.size() < names.size() ? ", ..." : "");
}

std::string counted(std::size_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count == 0 ? "no" : std::to_string(count), count > 1 ? many : one);
}

}  // namespace

std::string diff_text(const Results& results, const Gate& gate, const std::string& folder) {
  using enum Change::Kind;
  const Differences& differences = *results.differences;
  const Sorted found = sorted_findings(results);
  const Rows lost = changes_of(differences, kAccuracyLost, kAccuracyLost);
  std::string text =
      fmt::format("Verdict: against {}, {} has {}, {} and {}.\n", one_line(results.targets.front().name),
                  one_line(results.targets.back().name), counted(found.blocking, "regression", "regressions"),
                  counted(lost.size(), "loss of accuracy", "losses of accuracy"),
                  counted(found.fixes.size(), "fix", "fixes"));
  for (std::size_t side = 0; !results.script && side < results.targets.size(); ++side) {
    const Cell all = results.total_on(side);
    if (all.valid > 0 || (all.failed > 0 && found.exceptions.empty())) continue;
    text =
        fmt::format("Verdict: none, since no call returned on {}{}.\n", one_line(results.targets[side].name),
                    all.refusal.empty() ? "" : "; the first " + all.refusal);
  }
  if (outcome_of(results, gate) == RunOutcome::kIncomplete)
    text = fmt::format("Verdict: {}\n", incomplete_text(results, gate));
  if (results.script) {
    const std::vector<CallVerdict>& calls = results.script->calls;
    if (results.script->runs) text += runs_text(*results.script->runs);
    text += contrasts_text("distinct calls of the script", differences.of_script);
    const std::int64_t judged = std::ranges::count(calls, true, &CallVerdict::is_judged);
    text += fmt::format("A reference judged {} of them ({}), {} on sampled elements.\n", count_text(judged),
                        share_text(judged, std::ssize(calls)),
                        count_text(std::ranges::count(calls, true, &CallVerdict::is_sampled)));
  }
  text += contrasts_text(results.script ? "cases around them" : "cases", differences.of_campaign) + '\n';
  text += section("Regressions", found.regressions, true) + section("New exceptions", found.exceptions, true);
  text += section("Accuracy lost inside the bound", lost, true);
  text += section("Changed results", changes_of(differences, kDType, kStrides), results.script.has_value());
  text += section("Differences that no reference settles", found.unsettled, false);
  text += names_text("APIs that went", differences.gone);
  text += section("Fixes", found.fixes, false);
  text += section("Accuracy gained", changes_of(differences, kAccuracyGained, kAccuracyGained), false);
  text += section("Calls that are now accepted", changes_of(differences, kNowAccepted, kNowAccepted), false);
  text += names_text("APIs that came", differences.come);
  text += section("Bugs that both share, or where the other cannot make the call; these fail no run",
                  found.shared, false);
  if (results.script) text += notes_text(*results.script);
  return text + known_text(results) + targets_text(results) + effort_text(results) + folder_text(folder);
}

}  // namespace ulpfuzz
