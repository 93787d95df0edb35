#include "engine/replay/script_gaps.h"

#include <fmt/format.h>

namespace ulpfuzz {

bool Wholes::counts(const RecordedCall& call, Pass pass) const {
  return !call.within || left_to_parts_.contains({*call.within, pass});
}

std::string Wholes::settle(const RecordedCall& call, Pass pass, bool is_decided) {
  if (is_decided || call.is_draw || !counts(call, pass)) return "";
  if (call.has_parts) {
    left_to_parts_.insert({call.number, pass});
    return "";
  }
  const bool is_left_to_others = pass == Pass::kForward
                                     ? call.has_formulas || call.twin_decides == TwinDecides::kAll
                                     : call.twin_decides != TwinDecides::kNothing;
  if (call.is_aside || is_left_to_others) return "";
  return call.inside.empty() ? call.steps.front().api : call.inside;
}

std::optional<Unjudged> ending_gap(const Recording& recording) {
  if (!recording.is_finished) return Unjudged{kWholeScript, "the script died or was stopped before its end"};
  if (recording.error.empty()) return std::nullopt;
  return Unjudged{kWholeScript,
                  fmt::format("the script ended with {}{}", recording.error,
                              recording.error_source.empty() ? "" : " at " + recording.error_source)};
}

void add_script_gaps(Results& results) {
  for (const CallVerdict& call : results.script->calls) {
    if (!call.gap.empty())
      results.add_gap(
          {call.gap, (call.gradient_by.empty() ? "" : "its gradient: ") + call.reason, call.count});
  }
  for (const PassedOver& each : results.script->passed_over)
    results.add_gap({each.api, "it has " + each.reason, each.count});
  const auto is_answered = [](const CallVerdict& each) { return each.is_judged || !each.finding.empty(); };
  if (std::ranges::none_of(results.script->calls, is_answered))
    results.add_gap(
        {kAllResults, "nothing was judged, because the script made no call that a reference covers"});
}

}  // namespace ulpfuzz
