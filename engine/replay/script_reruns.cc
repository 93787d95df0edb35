#include "engine/replay/script_reruns.h"

#include <fmt/format.h>

#include "engine/replay/script_gaps.h"
#include "engine/trace/trail.h"

namespace ulpfuzz {

ScriptReruns::ScriptReruns(const Harness& harness, UserScript script, const TargetInfo& recorder,
                           const Gate& gate)
    : harness_(harness), script_(std::move(script)), recorder_(recorder.python) {
  const std::vector<TargetInfo> sides = harness.pool.targets();
  const auto add = [&](const TargetInfo& target, const char* side, const char* gap) {
    Unjudged omission{gap, fmt::format("the script was not run on {}", side)};
    const bool is_omitted = gate.allows(omission);
    reruns_.push_back({target, side, std::move(omission), is_omitted});
  };
  if (sides.back().python != recorder.python) add(sides.back(), "NEW", "new-side");
  if (sides.front().python != recorder.python && sides.front().python != sides.back().python)
    add(sides.front(), "OLD", "old-side");
}

std::filesystem::path ScriptReruns::log_of(const std::string& python, const char* kind) const {
  return scratch_.path() / fmt::format("{} {}", kind, std::hash<std::string>{}(python));
}

void ScriptReruns::add_logs(RecordingPlan& plan) const {
  if (std::ranges::all_of(reruns_, &Rerun::is_omitted)) return;
  plan.trail = log_of(recorder_, "trail");
  plan.value_log = log_of(recorder_, "values");
}

std::optional<RunComparison> ScriptReruns::compare_values() const {
  const std::vector<TargetInfo> sides = harness_.pool.targets();
  const TargetInfo& old_side = sides.front();
  const std::string& new_python = sides.back().python;
  if (old_side.python == new_python || !succeeded_.contains(old_side.python) ||
      !succeeded_.contains(new_python))
    return std::nullopt;
  const auto nudged = [&](int nudge) {
    fmt::print(stderr, "Running it again on OLD with other rounding errors\n");
    const RecordingPlan plan{.file = scratch_.path() / "nudged.jsonl",
                             .trail = log_of("nudged", "trail"),
                             .value_log = log_of("nudged", "values"),
                             .nudge = nudge};
    record_script(script_, old_side, harness_.generator.catalog, plan, data_folder() / "worker");
    return read_value_log(plan.value_log);
  };
  const RunComparison runs = compare_runs(read_value_log(log_of(old_side.python, "values")),
                                          read_value_log(log_of(new_python, "values")), nudged);
  return runs.tensors == 0 ? std::nullopt : std::optional(runs);
}

std::vector<Unjudged> ScriptReruns::gaps_beside(const Recording& recording) {
  std::vector<Unjudged> gaps;
  succeeded_.insert(recorder_);
  for (const Rerun& each : reruns_) {
    if (each.is_omitted) {
      gaps.push_back(each.omission);
    } else {
      run(each, recording, gaps);
    }
  }
  return gaps;
}

CompiledSides ScriptReruns::compiled_sides(const std::vector<CompiledCall>& recorded) const {
  const auto calls_on = [&](const TargetInfo& side) -> std::optional<std::vector<CompiledCall>> {
    if (side.python == recorder_) return recorded;
    const auto found = compiled_.find(side.python);
    return found == compiled_.end() ? std::nullopt : std::optional(found->second);
  };
  const std::vector<TargetInfo> sides = harness_.pool.targets();
  // Where OLD is eager and NEW compiles, a miscompiled call is the difference between them.
  const bool is_old_eager = sides.back().compiles() && !sides.front().compiles();
  return {is_old_eager ? std::nullopt : calls_on(sides.front()), calls_on(sides.back())};
}

void ScriptReruns::run(const Rerun& rerun, const Recording& recording, std::vector<Unjudged>& gaps) {
  fmt::print(stderr, "Running it again with {}\n", rerun.target.python);
  const RecordingPlan plan{.file = scratch_.path() / (rerun.side + ".jsonl"),
                           .trail = log_of(rerun.target.python, "trail"),
                           .value_log = log_of(rerun.target.python, "values")};
  ScriptRun ran =
      record_script(script_, rerun.target, harness_.generator.catalog, plan, data_folder() / "worker");
  compiled_[rerun.target.python] = std::move(ran.compiled);
  const Recording& again = ran.recording;
  if (const std::optional<Unjudged> ending = ending_gap(again))
    return gaps.push_back({rerun.omission.what, fmt::format("on {}, {}", rerun.side, ending->reason)});
  succeeded_.insert(rerun.target.python);
  for (const PassedOver& each : again.passed_over) {
    if (std::ranges::count(recording.passed_over, each.api, &PassedOver::api) == 0)
      gaps.push_back({each.api, fmt::format("on {} it has {}", rerun.side, each.reason), each.count});
  }
  if (const std::optional<Divergence> found = first_divergence(log_of(recorder_, "trail"), plan.trail)) {
    gaps.push_back({"differing-calls", fmt::format("at {}, the recorded run {}, and the run on {} {}",
                                                   found->source, found->first, rerun.side, found->second)});
  }
}

}  // namespace ulpfuzz
