#include "engine/cli/reporter.h"
#include "engine/cli/script_judging.h"
#include "engine/report/judge_text.h"

namespace ulpfuzz {
namespace {

struct JudgeOptions {
  OptionReader read;
  std::vector<TargetSpec> targets = read(kTargetFlag);
  // The user chose the values, and so cares about their extremes. A crash answers the user's question too,
  // whether the call was valid or not.
  OutputOptions output{read, {Rank::kEdge, Rank::kMisuse}};
  JudgingOptions judging{read};
  std::string code = read(kCodeFlag);
};

int run_judge(Invocation& invocation) {
  const JudgeOptions options{invocation.reader()};
  const Host& host = invocation.host;
  const ScriptWords words = script_of("judge", invocation.script_words, options.code);
  OutputFolder folder(options.output.folder, options.output.gate);
  const std::vector<TargetSpec> targets = targets_for(words, options.targets, host);
  const Reporter reporter(options.output, host, options.judging.library.descriptions);
  const auto start = std::chrono::steady_clock::now();
  ScriptJudging judging(words.script, options.judging, host);
  Results report = judging.run(targets);
  reporter.mark_known(report);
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
      "Is this result a bug or just rounding? Takes SCRIPT ARGS, -m MODULE ARGS, -c CODE or MODEL.onnx", "",
      Subcommand::Script::kAfterOptions);
}

}  // namespace ulpfuzz
