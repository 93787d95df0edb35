#include "engine/report/script_report.h"

#include <fmt/format.h>

#include "engine/report/terminal.h"

namespace ulpfuzz {

std::string uncovered_text(const ScriptReport& script) {
  std::map<std::pair<std::string, std::string>, std::int64_t> counts;
  for (const CallVerdict& call : script.calls) {
    if (!call.is_judged && call.finding.empty() && call.verdict != "raises")
      ++counts[{call.api + (call.gradient_by.empty() ? "" : " (gradient)"), call.reason}];
  }
  for (const PassedOver& each : script.passed_over) counts[{each.api, "it has " + each.reason}] += each.count;
  std::vector<std::vector<std::string>> rows;
  for (const auto& [what, count] : counts)
    rows.push_back({"  " + count_text(count), what.first, what.second});
  std::string text = rows.empty() ? "" : "Not covered by a reference:\n" + table_text(rows) + '\n';
  for (const std::string& note : script.notes) text += fmt::format("Note: {}.\n", note);
  return text;
}

}  // namespace ulpfuzz
