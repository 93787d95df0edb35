#include "engine/report/outcome_text.h"

#include <fmt/format.h>
#include "engine/report/terminal.h"

namespace ulpfuzz {

// Further gaps are listed only in report.json.
constexpr std::size_t kMostShownGaps = 40;

std::string incomplete_text(const Results& results, const Gate& gate) {
  const std::vector<const Unjudged*> open = open_gaps(results, gate);
  const auto of_run = std::ranges::find_if(
      open, [](const Unjudged* each) { return each->what == kWholeRun || each->what == kWholeScript; });
  const Unjudged& gap = **(of_run == open.end() ? open.begin() : of_run);
  return fmt::format(
      "Incomplete: {}{}.",
      is_about_whole_run(gap) ? gap.reason : fmt::format("{} was not judged ({})", gap.what, gap.reason),
      open.size() > 1 ? fmt::format("; {} more under \"Not judged\"", open.size() - 1) : "");
}

std::string gaps_text(const Results& results, const Gate& gate) {
  std::vector<Unjudged> gaps = results.unjudged;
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

std::string outcome_text(const Results& results, const Gate& gate) {
  const RunOutcome outcome = outcome_of(results, gate);
  return gaps_text(results, gate) +
         fmt::format("Outcome: {}.{}\n", name_of(outcome),
                     outcome == RunOutcome::kIncomplete
                         ? " To accept a gap, give its name or a glob to --allow-unjudged."
                         : "");
}

}  // namespace ulpfuzz
