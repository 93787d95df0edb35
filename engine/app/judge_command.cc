#include <fmt/format.h>

#include <deque>

#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/libraries.h"
#include "engine/app/script_judge.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/judge_text.h"
#include "engine/triage/extent.h"

namespace ulpfuzz {
namespace {

// A script's calls may be far larger than a campaign's.
constexpr double kScriptPatienceFactor = 6;

void add_target(Report& all, Report one) {
  all.targets.push_back(one.targets.front());
  all.add_counts(one, all.targets.size() - 1);
  for (Finding& finding : one.findings) {
    const auto same = std::ranges::find(all.findings, finding.id, &Finding::id);
    if (same != all.findings.end()) same->failing.push_back(all.targets.back().name);
    if (same != all.findings.end()) widen(*same, finding);
    if (same == all.findings.end()) all.findings.push_back(std::move(finding));
  }
  const auto append = [](auto& to, const auto& more) { to.insert(to.end(), more.begin(), more.end()); };
  append(all.script->calls, one.script->calls);
  append(all.script->passed_over, one.script->passed_over);
  append(all.script->notes, one.script->notes);
}

// A target passes where it made the same call from the same line, and was right.
void find_passing(Report& report) {
  const std::vector<CallVerdict>& calls = report.script->calls;
  for (Finding& finding : report.findings) {
    const CallVerdict& failed = *std::ranges::find(calls, finding.id, &CallVerdict::finding);
    for (const TargetInfo& target : report.targets) {
      const auto is_same = [&](const CallVerdict& each) {
        return each.target == target.name && each.api == failed.api && each.sources == failed.sources &&
               each.gradient_by == failed.gradient_by;
      };
      const auto is_bad = [&](const CallVerdict& each) {
        return is_same(each) && each.verdict != "exact" && each.verdict != "rounding";
      };
      if (std::ranges::any_of(calls, is_same) && std::ranges::none_of(calls, is_bad))
        finding.passing.push_back(target.name);
    }
    if ((finding.rank == Rank::kWrong || finding.rank == Rank::kEdge) &&
        version_span(finding, report.targets).last_good != nullptr)
      finding.rank = Rank::kRegression;
  }
}

}  // namespace

int judge_command(Options options, const UserScript& script) {
  options.fail_on_edges();
  // The user wrote the call, and the library died of it. That answers the question, valid call or not.
  if (!options.given.contains("fail-on")) options.gate.failing.insert(Rank::kMisuse);
  OutputFolder folder(options.out, options.gate);
  const std::vector<std::string> targets =
      options.targets.empty() ? std::vector{library_of_script(script.text(), options)} : options.targets;
  script.text();
  check_targets(options);
  const auto start = std::chrono::steady_clock::now();
  Report report;
  report.script.emplace();
  std::deque<Options> each_options;
  std::deque<Workbench> workbenches;
  for (const std::string& target : targets) {
    each_options.push_back(options);
    each_options.back().targets = {target};
    Workbench& workbench = workbenches.emplace_back(each_options.back());
    workbench.launch_targets();
    ScratchFolder scratch;
    for (const char* name : {"recording.jsonl", "recording.values"}) scratch.add_nameless(name);
    const RecordingPlan plan{scratch.path() / "recording.jsonl", true, true,
                             kScriptPatienceFactor * options.timeout_seconds, options.seconds};
    const ScriptRun run = record_script(script, workbench.targets().front(), workbench.catalog(), plan,
                                        data_folder() / "worker");
    workbench.start_targets();
    // The script has had --time, and the judging has as much again.
    const std::chrono::duration<double> allowed(options.seconds.value_or(0));
    const Deadline deadline = options.seconds ? std::chrono::steady_clock::now() +
                                                    std::chrono::duration_cast<Deadline::duration>(allowed)
                                              : Deadline::max();
    add_target(report, judge_run(workbench, script, run, deadline));
  }
  find_passing(report);
  report.apply_known(workbenches.front().known());
  report.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  const bool is_written = options.out || std::ranges::any_of(report.findings, [](const Finding& each) {
                            return each.rank != Rank::kSuspect;
                          });
  if (is_written) {
    folder.create();
    folder.write(report);
  }
  options.print(judge_text(report, options.gate, is_written ? folder.path().string() : ""));
  return conclude(report, options);
}

}  // namespace ulpfuzz
