#include <fmt/format.h>

#include <future>

#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/script_comparison.h"
#include "engine/app/script_reruns.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/process.h"
#include "engine/report/diff_text.h"

namespace ulpfuzz {
namespace {

constexpr double kSecondsAroundScript = 30;

// The APIs that only one side has.
Differences api_differences(const Workbench& workbench) {
  const std::vector<TargetInfo> sides = workbench.targets();
  Differences differences;
  if (sides.front().python == sides.back().python || !workbench.wants_discovery()) return differences;
  const auto listed = [&](const TargetInfo& target) {
    return list_apis(target, workbench.generator().dialect(), data_folder() / "worker");
  };
  std::future<std::set<std::string>> old_side = std::async(std::launch::async, listed, sides.front());
  const std::set<std::string> after = listed(sides.back());
  const std::set<std::string> before = old_side.get();
  const auto add_missing = [&](const std::set<std::string>& from, const std::set<std::string>& in,
                               std::vector<std::string>& names) {
    std::ranges::copy_if(from, std::back_inserter(names),
                         [&](const std::string& api) { return !in.contains(api) && workbench.selects(api); });
    std::stable_partition(names.begin(), names.end(), [&](const std::string& api) {
      return !is_listed(api, "aliases", workbench.generator().dialect());
    });
  };
  add_missing(before, after, differences.gone);
  add_missing(after, before, differences.come);
  return differences;
}

Report compare_libraries(Workbench& workbench, CampaignFolder& folder, const Options& options) {
  std::vector<Surveyed> undescribed = workbench.start_campaign();
  const Differences apis = api_differences(workbench);
  Campaign campaign(workbench, workbench.selected(), std::move(undescribed), options);
  return run_watched(campaign, folder, options, [&](Report& report) {
    report.differences->come = apis.come;
    report.differences->gone = apis.gone;
    const auto has_come = [&](const std::string& api) { return std::ranges::count(apis.come, api) > 0; };
    std::erase_if(report.differences->changes,
                  [&](const Change& each) { return std::ranges::all_of(each.apis, has_come); });
    finish_report(report, workbench.known(), options);
  });
}

// An environment of the cache has the library and nothing else, so one of the user's own comes first.
TargetInfo recording_target(const Workbench& workbench, const DiffRequest& request) {
  const Dialect& dialect = workbench.generator().dialect();
  const auto resolved = [&](const std::string& text) {
    return resolve_target(parse_target(text, {dialect.library}), dialect);
  };
  if (!request.record_on.empty()) return resolved(request.record_on);
  for (const std::string& side : {request.old_side, request.new_side}) {
    if (!parse_target(side, {dialect.library}).is_by_version()) return resolved(side);
  }
  const ScratchFolder scratch;
  const auto python = on_path({"python3", "python"});
  const std::string question =
      fmt::format("import importlib.util; assert importlib.util.find_spec('{}')", dialect.library);
  return resolved(python && run_to_end({{*python, "-c", question}, scratch.path() / "said"}) == 0
                      ? dialect.library
                      : request.old_side);
}

Recording record(const Workbench& workbench, const DiffRequest& request, const TargetInfo& target,
                 const RecordingPlan& plan) {
  fmt::print(stderr, "Recording {} with {}\n",
             one_line(request.script->file.empty() ? "the code" : request.script->file), target.python);
  Recording recording =
      record_script(*request.script, target, workbench.generator().catalog, plan, data_folder() / "worker")
          .recording;
  const bool lacks_module = recording.error.starts_with("ModuleNotFoundError");
  if (lacks_module || (recording.calls.empty() && !recording.error.empty())) {
    throw Unable(fmt::format(
        "the script ended with {}{}", recording.error,
        lacks_module ? fmt::format("; name the environment that it runs in, as in --record-on {}@.venv",
                                   target.library)
                     : ""));
  }
  if (recording.calls.empty())
    throw Unable(fmt::format("the script makes no call of {} that can be recorded", target.library));
  return recording;
}

// The campaign is narrowed to what the script calls, in the ways that it calls it.
void narrow_to(const ScriptComparison& comparison, Options& options) {
  using enum OracleName;
  for (const Binding* binding : comparison.bindings()) options.apis.push_back(binding->api);
  options.dtypes = comparison.dtypes();
  options.max_steps = 1;
  options.is_around_script = true;
  if (!options.calls) options.seconds = options.seconds.value_or(kSecondsAroundScript);
  if (!options.oracles.empty()) return;
  options.oracles = {kCrash, kMemory, kReference, kDifferential};
  if (comparison.has_gradients()) options.oracles.push_back(kGradient);
}

Report compare_script(Workbench& workbench, const Recording& recording,
                      const std::vector<Unjudged>& of_reruns, CampaignFolder& folder, Options& options) {
  const Dialect& dialect = workbench.catalog().dialect();
  if (recording.library != dialect.library)
    throw UserError(fmt::format("the recording is of {}, and the targets are {}; give targets of its library",
                                recording.library, dialect.library));
  workbench.start_targets();
  ScriptComparison comparison(workbench, recording, *options.seed);
  comparison.run(options.seconds.value_or(std::numeric_limits<double>::infinity()));
  narrow_to(comparison, options);
  workbench.plan_campaign();
  Campaign campaign(workbench, comparison.bindings(), {}, options);
  const auto complete = [&](Report& report) {
    comparison.complete(report);
    for (const Unjudged& gap : of_reruns) report.add_gap(gap);
    finish_report(report, workbench.known(), options);
  };
  return run_watched(campaign, folder, options, complete, [&] { comparison.brief(campaign); });
}

}  // namespace

int diff_command(Options& options, const DiffRequest& request) {
  options.targets = {request.old_side, request.new_side};
  options.compares = true;
  const bool is_of_script = request.script || !request.recording.empty();
  if (request.script && !request.recording.empty())
    throw UserError("give a script or --recording, and not both");
  if (!request.script && (request.keeps_values || request.records_only || !request.record_on.empty()))
    throw UserError("--keep-values, --record-only and --record-on are about a script; add '-- SCRIPT'");
  if (is_of_script && !(options.apis.empty() && options.dtypes.empty()))
    throw UserError("a script decides the APIs and dtypes; leave out --api and --dtype");
  if (is_of_script && options.shard)
    throw UserError("a script's calls are not shared out; leave --shard out");
  options.given.erase("target");
  options.given["subject"] = options.targets;
  // The cases around a script's calls may hold its values, which are stored only where that is asked for.
  CampaignFolder folder(is_of_script ? "" : "diff", options);
  Workbench workbench(options);
  std::optional<Recording> recording;
  if (!request.recording.empty()) recording = read_recording(request.recording);
  if (request.script) request.script->text();
  if (is_of_script && !request.records_only) {
    workbench.plan_campaign();
    workbench.launch_targets();
  }
  if (is_of_script) folder.keep();
  std::vector<Unjudged> of_reruns;
  if (request.script) {
    const TargetInfo recorder = recording_target(workbench, request);
    RecordingPlan plan{folder.path() / "recording.jsonl", request.keeps_values};
    std::optional<ScriptReruns> reruns;
    if (!request.records_only)
      plan.trail = reruns.emplace(workbench, *request.script, recorder, options.gate).trail();
    recording = record(workbench, request, recorder, plan);
    if (reruns && !ending_gap(*recording)) of_reruns = reruns->gaps_beside(*recording);
  }
  if (request.records_only) {
    fmt::print("Recorded {} distinct calls in {}/recording.jsonl.\n", recording->calls.size(),
               one_line(folder.path().string()));
    if (const std::optional<Unjudged> gap = ending_gap(*recording)) throw Unable(gap->reason);
    return kExitClean;
  }
  const Report report = recording ? compare_script(workbench, *recording, of_reruns, folder, options)
                                  : compare_libraries(workbench, folder, options);
  fmt::print("{}", diff_text(report, options.gate, folder.path().string()));
  return conclude(report, options);
}

}  // namespace ulpfuzz
