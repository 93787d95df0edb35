#include "engine/app/script_comparison.h"

#include <fmt/format.h>

#include "engine/call/interrupt.h"
#include "engine/call/time_limit.h"
#include "engine/record/gradients.h"
#include "engine/record/nearby.h"
#include "engine/record/second_opinion.h"
#include "oracles/nearness.h"

namespace ulpfuzz {
namespace {

// One side fits the formula. The other is then not this far from it by the luck of a call that it may not
// cover.
constexpr Wide kBeyondDoubt = 64;
// A library may take another generator for some dtypes or layouts.
constexpr int kDrawsOfEachBinding = 4;
constexpr const char* kDrawnApart = "it is random, and one seed gives the two sides different numbers";
constexpr auto kBetweenCounts = std::chrono::seconds(10);

// Whether the comparison has its answer: the new side is judged, or returns what the old one does, or fails.
// A call that raised in the script is also answered where both sides refuse it.
bool is_decided(const Exam& exam, const RecordedCall& call) {
  const auto* returned = std::get_if<Returned>(&exam.observations.back());
  if (returned == nullptr) {
    return std::holds_alternative<Returned>(exam.observations.front())
               ? exam.judgements.back().fails()
               : call.failure && !exam.judgements.back().fails();
  }
  return exam.judgements.back().fails() || exam.judgements.back().is_judged() ||
         (exam.is_unanimous() && returned->unreadable.empty());
}

// Empty unless both sides returned.
std::optional<bool> results_are_near(const Exam& exam) {
  if (exam.observations.empty()) return std::nullopt;
  const auto* before = std::get_if<Returned>(&exam.observations.front());
  const auto* after = std::get_if<Returned>(&exam.observations.back());
  if (before == nullptr || after == nullptr) return std::nullopt;
  return are_near(before->outputs, after->outputs);
}

}  // namespace

ScriptComparison::ScriptComparison(const Workbench& workbench, const Recording& recording, std::uint64_t seed)
    : workbench_(workbench), recording_(recording), seeds_(seed), own_{seed, workbench.targets()} {
  own_.script = {{}, recording.passed_over};
  std::vector<std::string>& notes = own_.script->notes;
  if (recording.values.empty())
    notes.emplace_back(
        "inputs were stand-ins of the same shapes, strides and range; --keep-values runs the script's own");
  if (const std::optional<Unjudged> gap = ending_gap(recording)) own_.add_gap(*gap);
}

void ScriptComparison::run(double seconds) {
  const TimeLimit limit(seconds);
  const auto start = std::chrono::steady_clock::now();
  auto shown = start;
  for (std::size_t i = 0; i < recording_.calls.size() && !interrupted(); ++i) {
    if (std::chrono::steady_clock::now() - shown > kBetweenCounts) {
      shown = std::chrono::steady_clock::now();
      fmt::print(stderr, "Compared {} of {} recorded calls\n", i, recording_.calls.size());
    }
    try {
      compare_call(recording_.calls[i]);
    } catch (const OutOfTime&) {
      own_.add_gap({kWholeRun, fmt::format("the time ended after {} of {} recorded calls; give more --time",
                                           i, recording_.calls.size())});
      break;
    }
  }
  add_script_gaps(own_);
  own_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void ScriptComparison::compare_call(const RecordedCall& call) {
  const auto pass_over = [&](const char* reason) {
    own_.script->passed_over.push_back({call.steps.back().api, reason, call.count});
  };
  // The script did not survive it, so its ending is a gap.
  if (!call.has_ended) return;
  if (!fits_in_a_worker(call)) return pass_over("tensors that span over 2 GiB");
  if (call.steps.size() != 1 || !admission_.may_replay(call.steps.front().api, call.steps.front().step)) {
    wholes_.settle(call, Wholes::Pass::kBackward, false);
    if (!wholes_.settle(call, Wholes::Pass::kForward, false).empty())
      pass_over("an API that may touch files, storage or global state");
    return;
  }
  const std::vector<SharedTensor> tensors = recogniser_.tensors_of(call, seeds_.next());
  if (!call.changed.empty()) compare(recogniser_.changes_of(call, tensors), call, "");
  if (call.outputs.empty() && !call.failure) return;
  const AsMade forward = recogniser_.recognise(call, tensors);
  compare(forward, call, "");
  for (const RecordedGradient& gradient : call.gradients) {
    for (const int input : inputs_reached(call, gradient)) {
      AsMade made = gradient_as_made(forward, call, gradient, input, recording_, recogniser_);
      if (made.matches.empty() && !forward.matches.empty())
        made = gradient_as_made(recogniser_.without_formula(call, tensors, made.doubt), call, gradient, input,
                                recording_, recogniser_);
      compare(std::move(made), call, forward.trial.call.buffers[input].name);
    }
  }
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

Exam ScriptComparison::examine(const AsMade& made, const RecordedCall& call, Examiner& examiner,
                               std::string& doubt) {
  Exam first = examiner.examine_one(made.trial);
  if (!first.fails()) return first;
  Exam exam = examiner.confirm(made.trial);
  if (exam.fails()) doubt = doubt_about(made, call, exam, examiner);
  // With no formula, nothing else tells a result from uninitialised memory.
  for (std::size_t i = 0; made.matches.empty() && i < exam.observations.size(); ++i) {
    const auto* before = std::get_if<Returned>(&first.observations[i]);
    const auto* after = std::get_if<Returned>(&exam.observations[i]);
    if (before != nullptr && after != nullptr && !are_near(before->outputs, after->outputs))
      doubt = "its results differ between equal calls";
  }
  return exam;
}

bool ScriptComparison::sides_draw_alike(Examiner& examiner) {
  const auto [known, is_new] = draws_alike_.try_emplace(&examiner, false);
  if (!is_new) return known->second;
  Random random(0);
  for (const Binding& binding : catalog_.bindings()) {
    for (int i = 0; i < kDrawsOfEachBinding && binding.op->is_random(); ++i) {
      const std::optional<Trial> trial = draw_trial(workbench_.generator(), binding, Length::kShort, random);
      if (!trial) break;
      const std::optional<bool> are_alike = results_are_near(examiner.examine_one(*trial));
      if (!are_alike) continue;
      known->second = *are_alike;
      if (!known->second) return false;
    }
  }
  return known->second;
}

void ScriptComparison::compare(AsMade made, const RecordedCall& call, const std::string& gradient_by) {
  const auto pass = gradient_by.empty() ? Wholes::Pass::kForward : Wholes::Pass::kBackward;
  // A part may return what its whole never shows, such as a workspace.
  if (made.matches.empty() && !wholes_.counts(call, pass)) return;
  Examiner& examiner = examiners_.for_call("", call.modes);
  const bool is_runnable = gradient_by.empty() || !made.trial.drawn.derivatives.empty();
  // Sides that agree on a random call have drawn alike. Only a difference needs the wider evidence.
  const bool draws_apart =
      is_runnable && call.is_random && !results_are_near(examiner.examine_one(made.trial)).value_or(true);
  if (draws_apart && made.matches.empty() && !sides_draw_alike(examiner)) {
    made.doubt = kDrawnApart;
    for (Output& each : made.trial.formula.outputs) each.is_arbitrary = true;
  }
  std::string doubt;
  const Exam exam = is_runnable ? examine(made, call, examiner, doubt) : Exam{};
  CallVerdict own = line_for(made, call, gradient_by, exam, catalog_.dialect());
  own.verdict = name_of(Contrast::kNotJudged);
  if (!doubt.empty()) {
    own.is_judged = own.is_sampled = false;
    own.reason = doubt;
  }
  const bool is_compared = is_runnable && doubt.empty();
  const bool is_settled = is_compared && is_decided(exam, call);
  own.gap = wholes_.settle(call, pass, is_settled);
  // A test of the distribution misses a bias of a few percent. Only another device draws apart by design.
  if (draws_apart && own_.targets.front().device == own_.targets.back().device) {
    const bool is_named_already = call.within && drawn_apart_.contains(*call.within);
    drawn_apart_.insert(call.number);
    if (!is_named_already && !exam.fails()) {
      own.gap = call.inside.empty() ? call.steps.front().api : call.inside;
      own.reason = kDrawnApart;
    }
  }
  if (!is_compared && own.gap.empty()) return;
  CallVerdict& line = own_.script->calls.emplace_back(std::move(own));
  if (!is_compared) return;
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
      own_.add_gap(
          {line.api, fmt::format("it is {}, but that did not repeat on a smaller case", line.verdict)});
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
