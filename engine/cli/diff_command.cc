#include <fmt/format.h>

#include <future>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/folder.h"
#include "engine/cli/reporter.h"
#include "engine/cli/script_judging.h"
#include "engine/cli/search_plan.h"
#include "engine/replay/contrast_of_runs.h"
#include "engine/replay/script_comparison.h"
#include "engine/replay/script_reruns.h"
#include "engine/report/diff_text.h"

namespace ulpfuzz {
namespace {

constexpr double kSecondsAroundScript = 30;

const Flag kOldSide("old", "OLD", kPositional, parse_target_spec,
                    "The target that you have, such as torch@.venv");
const Flag kNewSide("new", "NEW", kPositional, parse_target_spec,
                    "The one to compare with it, such as torch@2.14.1");
const Flag kRecordOnlyFlag("record-only", "", kCommandLine, parse_switch,
                           "Only write recording.jsonl, to compare on another host");
const Flag kRecordOnFlag("record-on", "SPEC", kCommandLine, as_text,
                         "The target whose Python runs the script");
const Flag kRecordingFlag("recording", "FILE", kCommandLine, as_text,
                          "Compare the calls of a recording that was made earlier");

struct DiffOptions {
  OptionReader read;
  std::vector<TargetSpec> sides = {read(kOldSide), read(kNewSide)};
  SelectionOptions selection{read};
  SearchOptions search{read};
  OutputOptions output{read};
  ResumeOptions resume{read};
  JudgingOptions judging{read};
  const LibraryOptions& library = judging.library;
  bool keeps_values = judging.keeps_values;
  bool records_only = read(kRecordOnlyFlag);
  std::string record_on = read(kRecordOnFlag);
  std::string recording = read(kRecordingFlag);
};

// Returns the APIs that only one side has.
Differences api_differences(const ApiSelection& apis, const std::vector<TargetInfo>& sides) {
  Differences differences;
  if (sides.front().python == sides.back().python || !apis.wants_discovery()) return differences;
  const auto listed = [&](const TargetInfo& target) {
    return list_apis(target, apis.library.dialect(), data_folder() / "worker");
  };
  std::future<std::set<std::string>> old_side = std::async(std::launch::async, listed, sides.front());
  const std::set<std::string> after = listed(sides.back());
  const std::set<std::string> before = old_side.get();
  const auto add_missing = [&](const std::set<std::string>& from, const std::set<std::string>& in,
                               std::vector<std::string>& names) {
    std::ranges::copy_if(from, std::back_inserter(names),
                         [&](const std::string& api) { return !in.contains(api) && apis.selects(api); });
    std::stable_partition(names.begin(), names.end(), [&](const std::string& api) {
      return !is_listed(api, "aliases", apis.library.dialect());
    });
  };
  add_missing(before, after, differences.gone);
  add_missing(after, before, differences.come);
  return differences;
}

Results compare_libraries(const Library& library, const DiffOptions& options, CampaignFolder& folder,
                          const Reporter& reporter) {
  const ApiSelection selection{library, options.selection.apis,
                               options.selection.described_only ? Discovery::kNone : folder.discovery()};
  const LibrarySearch search = start_search(selection, options.selection, options.search, reporter.host());
  const Differences apis = api_differences(selection, search.pool.targets());
  Campaign campaign(search.harness(), search.plan);
  return run_watched(campaign, folder, reporter.host(), [&](Results& results) {
    results.differences->come = apis.come;
    results.differences->gone = apis.gone;
    const auto has_come = [&](const std::string& api) { return std::ranges::count(apis.come, api) > 0; };
    std::erase_if(results.differences->changes,
                  [&](const Change& each) { return std::ranges::all_of(each.apis, has_come); });
    reporter.finish_for_apis(results, options.search.oracles, selection.globs);
  });
}

// An environment of the cache has the library and nothing else, so one of the user's own comes first.
TargetInfo recording_target(const Dialect& dialect, const DiffOptions& options) {
  if (!options.record_on.empty())
    return resolve_target(parse_target(options.record_on, {dialect.library}), dialect);
  const auto own = std::ranges::find_if_not(options.sides, &TargetSpec::is_by_version);
  if (own != options.sides.end()) return resolve_target(*own, dialect);
  const bool is_on_path = !first_installed({dialect.library}, {}).empty();
  return resolve_target(is_on_path ? parse_target_spec(dialect.library) : options.sides.front(), dialect);
}

ScriptRun record(const UserScript& script, const TargetInfo& target, const Catalog& catalog,
                 const RecordingPlan& plan) {
  fmt::print(stderr, "Recording {} with {}\n", one_line(script.file.empty() ? "the code" : script.file),
             target.python);
  ScriptRun run = record_script(script, target, catalog, plan, data_folder() / "worker");
  const Recording& recording = run.recording;
  const bool is_empty = recording.calls.empty() && run.compiled.empty();
  if (recording.lacks_module || (is_empty && !recording.error.empty())) {
    throw EnvironmentError(
        fmt::format("the script ended with {}{}", recording.error,
                    recording.lacks_module
                        ? fmt::format("; name the environment that it runs in, as in --record-on {}@.venv",
                                      target.library)
                        : ""));
  }
  if (is_empty)
    throw EnvironmentError(
        fmt::format("the script makes no call of {} that can be recorded", target.library));
  return run;
}

int record_only(const UserScript& script, const Library& library, const DiffOptions& options,
                CampaignFolder& folder) {
  folder.keep();
  const TargetInfo recorder = recording_target(library.dialect(), options);
  const Recording recording =
      record(script, recorder, *library.catalog, {folder.path() / "recording.jsonl", options.keeps_values})
          .recording;
  fmt::print("Recorded {} distinct calls in {}/recording.jsonl.\n", recording.calls.size(),
             one_line(folder.path().string()));
  if (const std::optional<Unjudged> gap = ending_gap(recording)) throw EnvironmentError(gap->reason);
  return kExitClean;
}

// Narrows a search to the dtypes that a script uses, and to the ways in which it makes its calls.
SearchOptions search_around(const ScriptComparison& comparison, SearchOptions options) {
  using enum OracleName;
  options.dtypes = comparison.dtypes();
  if (!options.calls) options.seconds = options.seconds.value_or(kSecondsAroundScript);
  if (!options.oracles.empty()) return options;
  options.oracles = {kCrash, kMemory, kReference, kDifferential};
  if (comparison.has_gradients()) options.oracles.push_back(kGradient);
  return options;
}

// Without a script, this compares the calls of --recording.
Results compare_script(const std::optional<UserScript>& script, const Library& library,
                       const DiffOptions& options, CampaignFolder& folder, const Reporter& reporter) {
  const Dialect& dialect = library.dialect();
  Recording recording = script ? Recording{} : read_recording(options.recording);
  const Generator generator = campaign_generator({library}, options.search, options.selection.max_steps);
  TargetRequest request = library.request;
  request.warms_up = needs_warm_up(generator);
  // The targets import their libraries while the script is recorded.
  TargetPool pool(std::move(request));
  const Harness harness{pool, generator, library_policy(options.search.oracles)};
  folder.keep();
  std::vector<Unjudged> of_reruns;
  CompiledSides compiled;
  std::optional<RunComparison> runs;
  if (script) {
    const TargetInfo recorder = recording_target(dialect, options);
    ScriptReruns reruns(harness, *script, recorder, options.output.gate);
    RecordingPlan plan{folder.path() / "recording.jsonl", options.keeps_values};
    reruns.add_logs(plan);
    ScriptRun run = record(*script, recorder, *library.catalog, plan);
    recording = std::move(run.recording);
    if (!ending_gap(recording)) of_reruns = reruns.gaps_beside(recording);
    compiled = reruns.compiled_sides(run.compiled);
    runs = reruns.compare_values();
  } else if (std::ranges::any_of(recording.calls, &RecordedCall::is_aside)) {
    of_reruns.push_back(
        {"compiled", "a recording has only the steps of a compiled function; give the script"});
  }
  if (recording.library != dialect.library)
    throw UserError(fmt::format("the recording is of {}, and the targets are {}; give targets of its library",
                                recording.library, dialect.library));
  pool.await_targets();
  ScriptComparison comparison(harness, recording, options.search.seed);
  comparison.run(options.search.seconds.value_or(std::numeric_limits<double>::infinity()));

  // The campaign stays near the script's calls: it makes no invalid ones, and no derivative but a gradient.
  const SearchOptions search = search_around(comparison, options.search);
  ApiSelection apis{library};
  for (const Binding* binding : comparison.bindings()) apis.globs.push_back(binding->api);
  Generator nearby = campaign_generator(apis, search, 1);
  nearby.only_backward = true;
  CampaignPlan plan = campaign_plan(apis, pool, search);
  plan.bindings = comparison.bindings();
  plan.has_near_misses = false;
  Campaign campaign({pool, nearby, library_policy(search.oracles)}, plan);
  const auto complete = [&](Results& results) {
    comparison.complete(results);
    if (script) add_compiled_sides(results, compiled, *script);
    if (runs) add_run_comparison(results, *runs, *script);
    for (const Unjudged& gap : of_reruns) results.add_gap(gap);
    reporter.finish(results, search.oracles);
  };
  return run_watched(campaign, folder, reporter.host(), complete, [&] { comparison.brief(campaign); });
}

// Returns whether the calls of a script or of a recording are compared. Throws UserError for a conflict.
bool is_about_script(const DiffOptions& options, bool has_script) {
  if (has_script && !options.recording.empty()) throw UserError("give a script or --recording, and not both");
  if (!has_script && (options.keeps_values || options.records_only || !options.record_on.empty()))
    throw UserError("--keep-values, --record-only and --record-on are about a script; add '-- SCRIPT'");
  if (!has_script && options.recording.empty()) return false;
  if (!options.selection.apis.empty() || !options.search.dtypes.empty())
    throw UserError("a script decides the APIs and dtypes; leave out --api and --dtype");
  if (options.selection.shard) throw UserError("a script's calls are not shared out; leave --shard out");
  if (has_script) {
    require_utf8(options.output.folder.value_or(""), "the folder");
  } else {
    const std::filesystem::path values = absolute(values_beside(options.recording));
    refuse_links_out(values.parent_path(), {values.filename()});
  }
  return true;
}

// Each side runs the whole model, and is judged node by node. So the sides may be different runtimes.
int diff_model_file(const UserScript& model, const DiffOptions& options, const Host& host) {
  if (options.records_only || !options.record_on.empty())
    throw UserError("--record-only and --record-on are about a script; a model's file runs on both sides");
  std::vector<TargetSpec> sides = targets_for({model}, options.sides, host);
  if (sides.front().text == sides.back().text) {
    sides.front().text += " (old)";
    sides.back().text += " (new)";
  }
  OutputFolder folder(options.output.folder, options.output.gate);
  const Reporter reporter(options.output, host, options.library.descriptions);
  const auto start = std::chrono::steady_clock::now();
  ScriptJudging judging(model, options.judging, host);
  Results results = judging.run(sides);
  contrast_runs(results);
  reporter.mark_known(results);
  results.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  folder.create();
  folder.write(results);
  host.print(diff_text(results, options.output.gate, folder.path().string()));
  return reporter.conclude(results);
}

int run_diff(Invocation& invocation) {
  const auto& words = invocation.script_words;
  if (words && words->empty()) throw UserError("there is no script after '--'; name one");
  const std::optional<UserScript> script = words ? std::optional(parse_script(*words).script) : std::nullopt;
  const bool is_of_script = is_about_script({invocation.reader()}, script.has_value());
  if (script && is_model_file(script->file))
    return diff_model_file(*script, {invocation.reader()}, invocation.host);
  // The cases around a script's calls may hold its values, which are stored only where that is asked for.
  CampaignStart start = prepare_campaign(is_of_script ? "" : "diff", invocation);
  const DiffOptions options{invocation.reader()};
  CampaignFolder folder(std::move(start), options.output);
  Library library = load_library(options.sides, "", options.library, invocation.host, folder.pythons());
  library.request.are_sides = true;
  refuse_casts(library);
  refuse_model_options(options.judging.model);
  const Reporter reporter(options.output, invocation.host, options.library.descriptions);
  if (script) {
    script->text();
    for (const TargetSpec& side : options.sides) refuse_runtime_settings(side, library.dialect());
  }
  if (options.records_only) return record_only(*script, library, options, folder);
  const Results results = is_of_script ? compare_script(script, library, options, folder, reporter)
                                       : compare_libraries(library, options, folder, reporter);
  fmt::print("{}", diff_text(results, options.output.gate, folder.path().string()));
  return reporter.conclude(results);
}

}  // namespace

Subcommand diff_command() {
  return subcommand<DiffOptions>("diff", run_diff,
                                 "What gets worse, or better, if I upgrade? With '-- SCRIPT ARGS', for that "
                                 "script's calls, or with MODEL.onnx for its nodes",
                                 "diff needs two targets; name them, as in 'diff torch@2.5.1 torch@2.14.1'",
                                 Subcommand::Script::kAfterDashes);
}

}  // namespace ulpfuzz
