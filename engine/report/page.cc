#include "engine/report/page.h"

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>
#include <page_parts.inc>

#include "engine/report/terminal.h"
#include "engine/results/merge.h"
#include "engine/store/json_text.h"

namespace ulpfuzz {
namespace {

// A longer reproducer is mostly a tensor in hexadecimal, which nobody reads.
constexpr std::size_t kLongestShown = 40'000;

// In JSON, a '<' can only be in a string. Escaping it keeps the meaning, and no text can end the element.
std::string as_script_data(const std::string& json) { return boost::replace_all_copy(json, "<", "\\u003c"); }

std::string files_json(const Results& results) {
  OrderedJson reproducers = OrderedJson::array();
  for (const Finding& each : results.findings) {
    if (each.reproducer.size() <= kLongestShown) reproducers.push_back({each.id, each.reproducer});
  }
  return json_text(
      {{"reproducers", reproducers}, {"plots", results.plots}, {"missing", missing_shards(results)}});
}

// Returns the outcome as a CSS class and in words. The words hold no outside text, and so need no escaping.
std::pair<std::string_view, std::string> heading_of(const Results& results, const Gate& gate) {
  const auto failures = std::ranges::count_if(
      results.findings, [&](const Finding& each) { return fails_run(each, results, gate.failing); });
  const auto others = std::ranges::count_if(
      results.findings, [](const Finding& each) { return each.rank != Rank::kSuspect && !each.known; });
  if (failures > 0)
    return {"failed", failures == 1 ? "1 finding fails this run"
                                    : fmt::format("{} findings fail this run", count_text(failures))};
  if (outcome_of(results, gate) == RunOutcome::kIncomplete) return {"unsure", "This run is incomplete"};
  if (others > 0)
    return {"unsure", fmt::format("Nothing fails this run, but it has {} other finding{}", count_text(others),
                                  others == 1 ? "" : "s")};
  if (results.totals.judged == 0 && results.plots.empty()) return {"unsure", "No value was judged"};
  return {"passed", "Nothing fails this run"};
}

}  // namespace

std::string page_html(const Results& results, const Gate& gate, const std::string& json) {
  const auto [outcome, verdict] = heading_of(results, gate);
  return fmt::format(fmt::runtime(kPageFrame), fmt::arg("outcome", outcome), fmt::arg("verdict", verdict),
                     fmt::arg("style", kPageStyle), fmt::arg("script", kPageScript),
                     fmt::arg("report", as_script_data(json)),
                     fmt::arg("files", as_script_data(files_json(results))));
}

}  // namespace ulpfuzz
