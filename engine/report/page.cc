#include "engine/report/page.h"

#include <fmt/format.h>

#include <page_parts.inc>
#include "engine/report/markup.h"
#include "engine/report/merge.h"
#include "engine/report/terminal.h"
#include "engine/store/json_text.h"

namespace ulpfuzz {
namespace {

// A longer one is a tensor in hexadecimal, which nobody reads.
constexpr std::size_t kLongestShown = 40'000;

// Inside JSON a '<' is always in a string, so this keeps its meaning, and no text can end the element.
std::string as_script_data(std::string_view json) {
  std::string safe;
  for (std::size_t end = 0; (end = json.find('<')) != std::string_view::npos; json.remove_prefix(end + 1))
    safe.append(json.substr(0, end)).append("\\u003c");
  return safe.append(json);
}

std::string files_json(const Report& report) {
  OrderedJson reproducers = OrderedJson::array();
  for (const Finding& each : report.findings) {
    if (each.reproducer.size() <= kLongestShown) reproducers.push_back({each.id, each.reproducer});
  }
  return json_text(
      {{"reproducers", reproducers}, {"plots", report.plots}, {"missing", missing_shards(report)}});
}

// How it ended, as a class of the page and in words.
std::pair<std::string_view, std::string> heading_of(const Report& report, const Gate& gate) {
  const auto failures = std::ranges::count_if(
      report.findings, [&](const Finding& each) { return fails_run(each, report, gate.failing); });
  const auto others = std::ranges::count_if(
      report.findings, [](const Finding& each) { return each.rank != Rank::kSuspect && !each.known; });
  if (failures > 0)
    return {"failed", failures == 1 ? "1 finding fails this run"
                                    : fmt::format("{} findings fail this run", count_text(failures))};
  if (outcome_of(report, gate) == RunOutcome::kIncomplete) return {"unsure", "This run is incomplete"};
  if (others > 0)
    return {"unsure", fmt::format("Nothing fails this run, but it has {} other finding{}", count_text(others),
                                  others == 1 ? "" : "s")};
  if (report.totals.judged == 0 && report.plots.empty()) return {"unsure", "No value was judged"};
  return {"passed", "Nothing fails this run"};
}

}  // namespace

std::string page_html(const Report& report, const Gate& gate, std::string_view json) {
  const auto [outcome, verdict] = heading_of(report, gate);
  return fmt::format(fmt::runtime(kPageFrame), fmt::arg("outcome", outcome),
                     fmt::arg("verdict", escaped(verdict)), fmt::arg("style", kPageStyle),
                     fmt::arg("script", kPageScript), fmt::arg("report", as_script_data(json)),
                     fmt::arg("files", as_script_data(files_json(report))));
}

}  // namespace ulpfuzz
