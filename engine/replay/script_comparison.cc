#include "engine/replay/script_comparison.h"

#include <fmt/format.h>

#include "core/base/interrupt.h"
#include "core/base/time_limit.h"
#include "engine/replay/lookalikes.h"
#include "engine/trace/gradients.h"
#include "engine/trace/nearby.h"
#include "oracles/nearness.h"

namespace ulpfuzz {
namespace {

// A library may take another generator for some dtypes or layouts.
constexpr int kDrawsOfEachBinding = 4;
constexpr const char* kDrawnApart = "it is random, and one seed gives the two sides different numbers";
constexpr auto kBetweenCounts = std::chrono::seconds(10);

// A comparison is decided if the new side is judged, fails, or returns what the old side returns. A call that
// raised in the script is also decided if both sides refuse it.
bool is_decided(const Evaluation& evaluation, const RecordedCall& call) {
  const auto* returned = std::get_if<Returned>(&evaluation.observations.back());
  if (returned == nullptr) {
    return std::holds_alternative<Returned>(evaluation.observations.front())
               ? evaluation.judgements.back().fails()
               : call.failure && !evaluation.judgements.back().fails();
  }
  return evaluation.judgements.back().fails() || evaluation.judgements.back().is_judged() ||
         (evaluation.is_unanimous() && returned->unreadable.empty());
}

// Returns nothing unless both sides returned.
std::optional<bool> results_are_near(const Evaluation& evaluation) {
  const auto* before = std::get_if<Returned>(&evaluation.observations.front());
  const auto* after = std::get_if<Returned>(&evaluation.observations.back());
  if (before == nullptr || after == nullptr) return std::nullopt;
  return are_near(before->outputs, after->outputs);
}

}  // namespace

ScriptComparison::ScriptComparison(const Harness& harness, const Recording& recording, std::uint64_t seed)
    : harness_(harness), recording_(recording), seeds_(seed), results_{seed, harness.pool.targets()} {
  results_.script = {{}, recording.passed_over};
  std::vector<std::string>& notes = results_.script->notes;
  if (recording.values.empty())
    notes.emplace_back(
        "inputs were stand-ins of the same shapes, strides and range; --keep-values runs the script's own");
  if (const std::optional<Unjudged> gap = ending_gap(recording)) results_.add_gap(*gap);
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
      results_.add_gap(
          {kWholeRun, fmt::format("the time ended after {} of {} recorded calls; give more --time", i,
                                  recording_.calls.size())});
      break;
    }
  }
  add_script_gaps(results_);
  results_.seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void ScriptComparison::compare_call(const RecordedCall& call) {
  const auto pass_over = [&](const char* reason) {
    if (!call.is_aside) results_.script->passed_over.push_back({call.steps.back().api, reason, call.count});
  };
  // The script crashed in this call, and the script's ending is already a gap.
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
        made = gradient_as_made(recogniser_.without_formula(call, tensors, made.caveat), call, gradient,
                                input, recording_, recogniser_);
      compare(std::move(made), call, forward.test.program.operands[input].name);
    }
  }
}

Evaluation ScriptComparison::execute(const AsMade& made, const RecordedCall& call, Executor& executor,
                                     std::string& obstacle) {
  Evaluation first = executor.execute_one(made.test);
  if (!first.fails()) return first;
  Evaluation evaluation = executor.confirm(made.test);
  obstacle = why_outside_description(made, call, evaluation, recogniser_, harness_.generator, executor);
  // With no formula, only a second run can tell a result from uninitialised memory.
  for (std::size_t i = 0; made.matches.empty() && i < evaluation.observations.size(); ++i) {
    const auto* before = std::get_if<Returned>(&first.observations[i]);
    const auto* after = std::get_if<Returned>(&evaluation.observations[i]);
    if (before != nullptr && after != nullptr && !are_near(before->outputs, after->outputs))
      obstacle = "its results differ between equal calls";
  }
  return evaluation;
}

bool ScriptComparison::sides_draw_alike(Executor& executor) {
  const auto [known, is_new] = draws_alike_.try_emplace(&executor, false);
  if (!is_new) return known->second;
  Random random(0);
  for (const Binding& binding : catalog_.bindings()) {
    for (int i = 0; i < kDrawsOfEachBinding && binding.op->is_random(); ++i) {
      const std::optional<TestCase> test = draw_case(harness_.generator, binding, Length::kShort, random);
      if (!test) break;
      const std::optional<bool> are_alike = results_are_near(executor.execute_one(*test));
      if (!are_alike) continue;
      known->second = *are_alike;
      if (!known->second) return false;
    }
  }
  return known->second;
}

void ScriptComparison::compare(AsMade made, const RecordedCall& call, const std::string& gradient_by) {
  const auto pass = gradient_by.empty() ? Wholes::Pass::kForward : Wholes::Pass::kBackward;
  // An inner call may return values that the outer call never exposes, such as a workspace.
  if (made.matches.empty() && !wholes_.counts(call, pass)) return;
  Executor& executor = executors_.for_call("", call.modes);
  const bool is_runnable = gradient_by.empty() || !made.test.drawn.derivatives.empty();
  // If the sides agree on a random call, they drew the same numbers. Only a difference needs more tests.
  const bool draws_apart =
      is_runnable && call.is_random && !results_are_near(executor.execute_one(made.test)).value_or(true);
  if (draws_apart && made.matches.empty() && !sides_draw_alike(executor)) {
    made.caveat = kDrawnApart;
    for (Output& each : made.test.formula.outputs) each.is_arbitrary = true;
  }
  std::string obstacle;
  const Evaluation evaluation = is_runnable ? execute(made, call, executor, obstacle) : Evaluation{};
  CallVerdict own = line_for(made, call, gradient_by, evaluation, catalog_.dialect());
  own.verdict = Contrast::kNotJudged;
  if (!obstacle.empty()) {
    own.is_judged = own.is_sampled = false;
    own.reason = obstacle;
  }
  const bool is_compared = is_runnable && obstacle.empty();
  const bool is_settled = is_compared && is_decided(evaluation, call);
  own.gap = wholes_.settle(call, pass, is_settled);
  // A test of the distribution misses a bias of a few percent. Only another device draws apart by design.
  if (draws_apart && results_.targets.front().device == results_.targets.back().device) {
    const bool is_named_already = call.within && drawn_apart_.contains(*call.within);
    drawn_apart_.insert(call.number);
    if (!is_named_already && !evaluation.fails() && !call.is_aside) {
      own.gap = call.inside.empty() ? call.steps.front().api : call.inside;
      own.reason = kDrawnApart;
    }
  }
  if (!is_compared && own.gap.empty()) return;
  CallVerdict& line = results_.script->calls.emplace_back(std::move(own));
  if (!is_compared) return;
  line.verdict = contrast_of(evaluation);
  results_.count(made.test, evaluation, false);
  changes_.consider(made.test, evaluation, executor, call.sources);
  if (std::optional<TestCase> small = nearest_case(made, harness_.generator, kLongestShort)) {
    if (std::ranges::count(bindings_, &small->binding()) == 0) bindings_.push_back(&small->binding());
    dtypes_.insert(small->drawn.dtype());
    has_gradients_ = has_gradients_ || !gradient_by.empty();
    nearest_.push_back(std::move(*small));
  }
  const std::optional<Failure> failure = worst_failure(made.test, evaluation);
  if (!failure ||
      (failure->verdict.outcome != Outcome::kFail && failure->verdict.oracle != OracleName::kDifferential))
    return;
  for (TestCase& test :
       evaluation.fails() ? lookalikes_of(made, harness_.generator) : std::vector<TestCase>{}) {
    const Evaluation alike = executor.execute_one(test);
    if (failing_targets(alike, failure->verdict) != failure->failing() ||
        passing_targets(alike, failure->verdict) != failure->passing())
      continue;
    const Verdict& verdict = *alike.judgements[std::countr_zero(failure->failing())].like(failure->verdict);
    return lookalikes_.push_back(
        {{std::move(test), alike, verdict}, &executor, results_.script->calls.size() - 1});
  }
  line.finding = triage_as_made(made, call, *failure, triage_, harness_.generator, executor);
}

void ScriptComparison::brief(Campaign& campaign) {
  campaign.triage().adopt(triage_.findings());
  for (const TestCase& test : nearest_) campaign.suggest(test);
  for (const Lookalike& each : lookalikes_) {
    CallVerdict& line = results_.script->calls[each.line];
    line.finding = campaign.triage().triage(each.failure, *each.executor).value_or("");
    if (line.finding.empty())
      results_.add_gap({line.api, fmt::format("it is {}, but that did not repeat on a smaller case",
                                              line.verdict_name())});
  }
}

void ScriptComparison::complete(Results& results) const {
  results.script = results_.script;
  results.seconds += results_.seconds;
  for (const auto& [api, counts] : results_.apis)
    results.apis.try_emplace(api, ApiTally{{}, counts.has_reference, "recording", 0, counts.refusal});
  results.add_counts(results_);
  Differences& differences = *results.differences;
  const std::vector<Change> changes = changes_.changes();
  std::erase_if(differences.changes, [&](const Change& around) {
    return std::ranges::any_of(
        changes, [&](const Change& each) { return each.kind == around.kind && each.op == around.op; });
  });
  differences.changes.insert(differences.changes.begin(), changes.begin(), changes.end());
  for (const CallVerdict& line : results_.script->calls) {
    ++differences.of_script[static_cast<std::size_t>(std::get<Contrast>(line.verdict))];
    for (Finding& finding : results.findings) {
      if (finding.id != line.finding) continue;
      finding.sources.insert(line.sources.begin(), line.sources.end());
      finding.add_module(line.module);
    }
  }
}

}  // namespace ulpfuzz
