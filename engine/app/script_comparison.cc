#include "engine/app/script_comparison.h"

#include <fmt/format.h>

#include "engine/call/interrupt.h"
#include "engine/record/nearby.h"
#include "engine/record/second_opinion.h"

namespace ulpfuzz {
namespace {

// One side fits the formula. The other is then not this far from it by the luck of a call that it may not
// cover.
constexpr Wide kBeyondDoubt = 64;
constexpr auto kBetweenCounts = std::chrono::seconds(10);

}  // namespace

ScriptComparison::ScriptComparison(const Workbench& workbench, const Recording& recording, std::uint64_t seed)
    : workbench_(workbench), recording_(recording), seeds_(seed), own_{seed, workbench.targets()} {
  own_.script = {{}, recording.passed_over};
  std::vector<std::string>& notes = own_.script->notes;
  if (recording.values.empty())
    notes.emplace_back(
        "inputs were stand-ins of the same shapes, strides and range; --keep-values runs the script's own");
  if (!recording.error.empty())
    notes.push_back(fmt::format("the script ended early, with {}", recording.error));
  if (!recording.is_finished)
    notes.emplace_back("the script died or was stopped, so its later calls were not recorded");
}

void ScriptComparison::run() {
  const auto start = std::chrono::steady_clock::now();
  auto shown = start;
  for (std::size_t i = 0; i < recording_.calls.size() && !interrupted(); ++i) {
    if (std::chrono::steady_clock::now() - shown > kBetweenCounts) {
      shown = std::chrono::steady_clock::now();
      fmt::print(stderr, "Compared {} of {} recorded calls\n", i, recording_.calls.size());
    }
    compare_call(recording_.calls[i]);
  }
  own_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void ScriptComparison::compare_call(const RecordedCall& call) {
  const auto pass_over = [&](const char* reason) {
    own_.script->passed_over.push_back({call.steps.back().api, reason, call.count});
  };
  if (call.failure || !call.has_ended) return pass_over("failed in the script");
  if (!fits_in_a_worker(call)) return pass_over("tensors that span over 2 GiB");
  if (call.steps.size() != 1 || !admission_.may_replay(call.steps.front().api, call.steps.front().step)) {
    if (!call.has_parts) pass_over("an API that may touch files, storage or global state");
    return;
  }
  const AsMade forward = recogniser_.recognise(call, recogniser_.tensors_of(call, seeds_.next()));
  if (forward.matches.empty() && call.has_parts) return;
  compare(forward, call, "");
  for_each_gradient(forward, call, recording_, recogniser_,
                    [&](const AsMade& made, const std::string& by) { compare(made, call, by); });
}

std::string ScriptComparison::doubt_about(const AsMade& made, const RecordedCall& call, const Exam& exam,
                                          Examiner& examiner) {
  if (made.is_drawable() || made.matches.empty()) return "";
  const Verdict verdict = worst_failure(made.trial, exam).value().verdict;
  const bool is_one_sided = passing_targets(exam, verdict) != 0;
  if (!made.doubt.empty()) return is_one_sided && verdict.ratio() > kBeyondDoubt ? "" : made.doubt;
  return is_one_sided || description_holds(made, call, recogniser_, workbench_.generator(), examiner)
             ? ""
             : "no description has these sizes or options";
}

void ScriptComparison::compare(const AsMade& made, const RecordedCall& call, const std::string& gradient_by) {
  Examiner& examiner = examiners_.for_call("", call.modes);
  const bool is_runnable = gradient_by.empty() || !made.matches.empty();
  Exam exam = is_runnable ? examiner.examine_one(made.trial) : Exam{};
  if (exam.fails()) exam = examiner.confirm(made.trial);
  const std::string doubt = exam.fails() ? doubt_about(made, call, exam, examiner) : "";
  CallVerdict& line =
      own_.script->calls.emplace_back(line_for(made, call, gradient_by, exam, catalog_.dialect()));
  line.verdict = name_of(Contrast::kNotJudged);
  if (!doubt.empty()) {
    line.is_judged = line.is_sampled = false;
    line.reason = doubt;
  }
  if (!is_runnable || !doubt.empty()) return;
  line.verdict = name_of(contrast_of(exam));
  own_.count(made.trial, exam, false);
  changes_.consider(made.trial, exam, examiner, call.sources);
  if (std::optional<Trial> small = nearest_trial(made, workbench_.generator(), kLongestShort)) {
    if (std::ranges::count(bindings_, &small->binding()) == 0) bindings_.push_back(&small->binding());
    dtypes_.insert(small->drawn.dtype());
    has_gradients_ = has_gradients_ || !gradient_by.empty();
    nearest_.push_back(std::move(*small));
  }
  const std::optional<Failure> failure = worst_failure(made.trial, exam);
  if (!failure ||
      (failure->verdict.fit != Fit::kFail && failure->verdict.oracle != OracleName::kDifferential))
    return;
  for (const std::int64_t most : {kLongestShort, kLargestVaried}) {
    std::optional<Trial> trial =
        exam.fails() ? nearest_trial(made, workbench_.generator(), most) : std::nullopt;
    Exam alike = trial ? examiner.examine_one(*trial) : Exam{};
    if (failing_targets(alike, failure->verdict) != failure->failing() ||
        passing_targets(alike, failure->verdict) != passing_targets(exam, failure->verdict))
      continue;
    return lookalikes_.push_back(
        {std::move(*trial), std::move(alike), &examiner, own_.script->calls.size() - 1});
  }
  line.finding = add_as_made(made, exam, call, examiner, catalog_, own_.findings);
}

void ScriptComparison::brief(Campaign& campaign) {
  for (const Trial& trial : nearest_) campaign.suggest(trial);
  for (const Lookalike& each : lookalikes_) {
    CallVerdict& line = own_.script->calls[each.line];
    line.finding = campaign.triage().insist(each.trial, each.exam, *each.examiner).value_or("");
    if (line.finding.empty())
      own_.script->notes.push_back(fmt::format("{} at {} is {}, but that did not repeat", line.api,
                                               fmt::join(line.sources, ", "), line.verdict));
  }
}

void ScriptComparison::complete(Report& report) const {
  report.script = own_.script;
  report.seconds += own_.seconds;
  for (const auto& [api, counts] : own_.apis)
    report.apis.try_emplace(api, ApiTally{{}, counts.has_reference, "recording", 0, counts.refusal});
  report.add_counts(own_);
  report.findings.insert(report.findings.begin(), own_.findings.begin(), own_.findings.end());
  Differences& differences = *report.differences;
  const std::vector<Change> changes = changes_.changes();
  std::erase_if(differences.changes, [&](const Change& around) {
    return std::ranges::any_of(
        changes, [&](const Change& each) { return each.kind == around.kind && each.op == around.op; });
  });
  differences.changes.insert(differences.changes.begin(), changes.begin(), changes.end());
  for (const CallVerdict& line : own_.script->calls) {
    ++differences.of_script[std::ranges::find(kContrastNames, line.verdict) - kContrastNames.begin()];
    for (Finding& finding : report.findings) {
      if (finding.id == line.finding) finding.sources.insert(line.sources.begin(), line.sources.end());
    }
  }
}

}  // namespace ulpfuzz
