#include "engine/app/script_gaps.h"

#include <fmt/format.h>

namespace ulpfuzz {

std::optional<Unjudged> ending_gap(const Recording& recording) {
  if (!recording.is_finished) return Unjudged{kWholeScript, "the script died or was stopped before its end"};
  if (recording.error.empty()) return std::nullopt;
  return Unjudged{kWholeScript,
                  fmt::format("the script ended with {}{}", recording.error,
                              recording.error_source.empty() ? "" : " at " + recording.error_source)};
}

void add_script_gaps(Report& report) {
  for (const CallVerdict& call : report.script->calls) {
    if (call.is_open)
      report.add_gap(
          {call.api, (call.gradient_by.empty() ? "" : "its gradient: ") + call.reason, call.count});
  }
  for (const PassedOver& each : report.script->passed_over)
    report.add_gap({each.api, "it has " + each.reason, each.count});
}

}  // namespace ulpfuzz
