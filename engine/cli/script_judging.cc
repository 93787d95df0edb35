#include "engine/cli/script_judging.h"

#include "core/base/file.h"
#include "engine/results/outcome.h"

namespace ulpfuzz {
namespace {

// A script's calls may be far larger than a campaign's.
constexpr double kScriptTimeoutFactor = 6;

// The script has had --time, and the judging has as much again.
Deadline deadline_after(std::optional<double> seconds) {
  if (!seconds) return Deadline::max();
  return std::chrono::steady_clock::now() +
         std::chrono::duration_cast<Deadline::duration>(std::chrono::duration<double>(*seconds));
}

TargetSpec guest_beside(const TargetSpec& host, const std::string& library, const std::string& python) {
  // A version is the host's own, and would name another environment of the guest.
  const std::string& environment = host.is_by_version() ? python : host.environment;
  TargetSpec guest = parse_target_spec(environment.empty() ? library : library + '@' + environment);
  guest.environment = python;
  return guest;
}

bool is_about_all_results(const Unjudged& gap) { return gap.what == kAllResults; }

}  // namespace

const Library& ScriptJudging::load(const TargetSpec& target) {
  return libraries_.emplace_back(load_library({target}, "", options_.library, host_));
}

std::vector<Results> ScriptJudging::judge_on(const TargetSpec& target,
                                             const std::function<bool(const TargetSpec&)>& is_wanted) {
  const Library& library = load(target);
  // The target imports its library while the script runs.
  TargetPool pool(library.request);
  const TargetInfo info = pool.targets().front();
  const UserScript script = script_on(info, library.dialect(), given_, options_.model);
  ScratchFolder scratch;
  const auto new_recording = [&](const std::string& name) {
    for (const char* suffix : {".jsonl", ".values"}) scratch.add_nameless(name + suffix);
    return scratch.path() / (name + ".jsonl");
  };
  std::vector<Guest> guests;
  std::map<std::string, const Library*> of_guests;
  for (const Dialect& dialect : all_dialects()) {
    if (!dialect.is_runtime() || dialect.library == info.library || !script.model_file.empty()) continue;
    const Library& own =
        *(of_guests[dialect.library] = &load(guest_beside(target, dialect.library, info.python)));
    guests.push_back({resolve_target(own.request.specs.front(), own.dialect()), own.catalog.get(),
                      new_recording(dialect.library)});
  }
  const RecordingPlan plan{new_recording(info.library), true, true,
                           kScriptTimeoutFactor * options_.library.timeout_seconds, options_.seconds};
  const ScriptRun run = record_script(script, info, *library.catalog, plan, data_folder() / "worker", guests);
  pool.await_targets();
  const JudgingPlan judging{deadline_after(options_.seconds), options_.keeps_values};
  std::vector<Results> all;
  all.push_back(judge_run({pool, Generator{*library.catalog}, library_policy()}, script, run, judging));
  refuse_bad_inputs(script, all.front());
  for (const ScriptRun& each : run.guests) {
    const Library& own = *of_guests.at(each.recording.library);
    const bool is_idle =
        each.recording.calls.empty() && each.compiled.empty() && each.recording.passed_over.empty();
    if (is_idle || !is_wanted(own.request.specs.front())) continue;
    TargetPool workers(own.request);
    workers.await_targets();
    all.push_back(judge_run({workers, Generator{*own.catalog}, library_policy()}, script, each, judging));
    // How the script ended is told once.
    std::erase_if(all.back().unjudged, [](const Unjudged& gap) { return gap.what == kWholeScript; });
  }
  // A script may use one of its libraries only to feed another.
  if (std::ranges::any_of(all, [](const Results& each) {
        return std::ranges::none_of(each.unjudged, is_about_all_results);
      })) {
    for (Results& each : all) std::erase_if(each.unjudged, is_about_all_results);
  }
  return all;
}

Results ScriptJudging::run(const std::vector<TargetSpec>& targets) {
  Results report;
  report.script.emplace();
  const auto is_wanted = [&](const TargetSpec& guest) {
    return std::ranges::count(targets, guest.text, &TargetSpec::text) == 0 &&
           std::ranges::count(report.targets, guest.text, &TargetInfo::name) == 0;
  };
  for (const TargetSpec& target : targets) {
    for (Results& each : judge_on(target, is_wanted)) add_script_run(report, std::move(each));
  }
  find_passing_targets(report);
  return report;
}

}  // namespace ulpfuzz
