
#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/cli/reporter.h"
#include "engine/cli/script_words.h"
#include "engine/replay/script_judge.h"
#include "engine/report/judge_text.h"

namespace ulpfuzz {
namespace {

// A script's calls may be far larger than a campaign's.
constexpr double kScriptTimeoutFactor = 6;

struct JudgeOptions {
  OptionReader read;
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::optional<double> seconds = read.find(kTimeFlag);
  // The user chose the values, and so cares about their extremes. A crash answers the user's question too,
  // whether the call was valid or not.
  OutputOptions output{read, {Rank::kEdge, Rank::kMisuse}};
  LibraryOptions library{read};
  bool keeps_values = read(kKeepValuesFlag);
  std::string code = read(kCodeFlag);
};

Results judge_on_target(const UserScript& script, const Library& library, const JudgeOptions& options) {
  // The target imports its library while the script runs.
  TargetPool pool(library.request);
  ScratchFolder scratch;
  for (const char* name : {"recording.jsonl", "recording.values"}) scratch.add_nameless(name);
  const RecordingPlan plan{scratch.path() / "recording.jsonl", true, true,
                           kScriptTimeoutFactor * options.library.timeout_seconds, options.seconds};
  const ScriptRun run =
      record_script(script, pool.targets().front(), *library.catalog, plan, data_folder() / "worker");
  pool.await_targets();
  // The script has had --time, and the judging has as much again.
  const std::chrono::duration<double> allowed(options.seconds.value_or(0));
  const Deadline deadline = options.seconds ? std::chrono::steady_clock::now() +
                                                  std::chrono::duration_cast<Deadline::duration>(allowed)
                                            : Deadline::max();
  return judge_run({pool, Generator{*library.catalog}, library_policy()}, script, run,
                   {deadline, options.keeps_values});
}

int run_judge(Invocation& invocation) {
  const JudgeOptions options{invocation.reader()};
  const Host& host = invocation.host;
  const auto [script, source] = script_of("judge", invocation.script_words, options.code);
  OutputFolder folder(options.output.folder, options.output.gate);
  const std::string imported = library_of_script(source.text());
  const Reporter reporter(options.output, host, options.library.descriptions);
  const auto start = std::chrono::steady_clock::now();
  // The findings point into the libraries' catalogs.
  std::vector<Library> libraries;
  Results report;
  report.script.emplace();
  for (const TargetSpec& target : targets_or_default(options.targets, imported, host)) {
    libraries.push_back(load_library({target}, "", options.library, host));
    add_script_run(report, judge_on_target(script, libraries.back(), options));
  }
  find_passing_targets(report);
  report.apply_known(reporter.known());
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const bool is_written =
      options.output.folder ||
      std::ranges::any_of(report.findings, [](const Finding& each) { return each.rank != Rank::kSuspect; });
  if (is_written) {
    folder.create();
    folder.write(report);
  }
  host.print(judge_text(report, options.output.gate, is_written ? folder.path().string() : ""));
  return reporter.conclude(report);
}

}  // namespace

Subcommand judge_command() {
  return subcommand<JudgeOptions>(
      "judge", run_judge,
      "Is this result a bug or just rounding? Takes SCRIPT ARGS, -m MODULE ARGS, or -c CODE", "",
      Subcommand::Script::kAfterOptions);
}

}  // namespace ulpfuzz
