#include "engine/replay/script_judge.h"

#include <fmt/format.h>

#include "core/base/interrupt.h"
#include "core/program/text.h"
#include "engine/replay/compiled_results.h"
#include "engine/replay/script_findings.h"
#include "engine/replay/script_gaps.h"
#include "engine/results/merge.h"
#include "engine/trace/gradients.h"
#include "engine/trace/tensor_values.h"
#include "engine/triage/explain.h"
#include "engine/triage/investigation.h"

namespace ulpfuzz {
namespace {

constexpr auto kBetweenProgressLines = std::chrono::seconds(10);
constexpr const char* kUnseenError =
    "only elements near zero lose digits, and the model's results do not show it";

bool is_of_model(const ScriptRun& run) {
  const auto has_module = [](const auto& each) { return !each.module.empty(); };
  return std::ranges::any_of(run.recording.calls, has_module) ||
         std::ranges::any_of(run.compiled, has_module);
}

class ScriptJudge {
 public:
  ScriptJudge(const Harness& harness, const UserScript& script, const ScriptRun& run, const JudgingPlan& plan)
      : harness_(harness),
        deadline_(plan.deadline),
        withholds_values_(!plan.keeps_values && is_of_model(run)),
        script_(script),
        run_(run),
        recording_(run.recording),
        results_{0, harness.pool.targets()} {
    results_.script = {{}, recording_.passed_over};
  }

  Results run() {
    for (const RecordedCall& call : recording_.calls) {
      show_progress(call);
      if (!call.has_ended && (!run_.crash || has_crashed_)) continue;
      has_crashed_ = has_crashed_ || !call.has_ended;
      if (interrupted() || std::chrono::steady_clock::now() > deadline_) {
        results_.add_gap({kWholeRun, "the run was stopped before it had judged these calls"});
      } else if (fits_in_a_worker(call)) {
        judge_call(call);
      } else if (!call.is_aside) {
        results_.script->passed_over.push_back({call.steps.back().api, "tensors that span over 2 GiB", 1});
      }
    }
    judge_ending();
    add_triaged(results_, triage_);
    for (Finding& each : of_formulas_) add_script_finding(results_, std::move(each), script_);
    std::vector<CompiledCall> compiled = run_.compiled;
    std::erase_if(compiled, [&](const CompiledCall& each) {
      return each.stands_for && is_described(*each.stands_for, each.is_backward);
    });
    add_compiled_calls(results_, compiled, script_);
    add_modules(results_);
    if (withholds_values_) withhold_values(results_, script_);
    add_script_gaps(results_);
    return std::move(results_);
  }

 private:
  void show_progress(const RecordedCall& call) {
    if (std::chrono::steady_clock::now() - shown_ < kBetweenProgressLines) return;
    shown_ = std::chrono::steady_clock::now();
    fmt::print(stderr, "Judged {} of {} calls\n", call.number, recording_.calls.back().number + 1);
  }

  [[nodiscard]] bool is_described(std::size_t number, bool is_backward) const {
    const auto found = described_.find({number, is_backward});
    return found != described_.end() && found->second;
  }

  Executor& executor_for(const RecordedCall& call) { return executors_.for_call(call.device, call.modes); }

  [[nodiscard]] Observation observation_of(const RecordedCall& call,
                                           std::span<const RecordedTensor> outputs) const {
    if (!call.has_ended) return *run_.crash;
    if (call.failure) return *call.failure;
    Returned returned;
    for (const RecordedTensor& each : outputs) returned.outputs.push_back(values_of(each, recording_, 0));
    return returned;
  }

  void judge_call(const RecordedCall& call) {
    const std::vector<SharedTensor> tensors = recogniser_.tensors_of(call, 0);
    Executor& executor = executor_for(call);
    const auto judge_result = [&](AsMade made, std::span<const RecordedTensor> outputs) {
      // Only a call that its description draws is known to be valid.
      made.test.set_may_be_invalid(!made.is_drawable() &&
                                   (!call.has_ended || call.failure || made.matches.empty()));
      settle(
          made, call, "",
          judge(made.test, {observation_of(call, outputs)}, executor.policy(), Precision::kMultiprecision));
    };
    for (std::size_t i = 0; i < call.results.size(); ++i) {
      judge_result(
          recogniser_.recognise_output(call, tensors, i),
          std::span(call.outputs).subspan(std::min(i, call.outputs.size()), call.outputs.empty() ? 0 : 1));
      if (call.outputs.empty()) break;
    }
    if (!call.results.empty()) return;
    if (!call.changed.empty() && !wholes_.settle(call, Wholes::Pass::kForward, false).empty())
      results_.add_gap({call.steps.front().api, "no description says what it writes to its arguments"});
    if (call.outputs.empty() && call.has_ended && !call.failure) return;
    const AsMade forward = recogniser_.recognise(call, tensors);
    judge_result(forward, call.outputs);
    judge_hidden_derivatives(forward, call, executor);
    for (const RecordedTangent& each : call.tangents) judge_tangent(forward, call, each, executor);
    for (const RecordedGradient& gradient : call.gradients) {
      // The twin has the script's own gradients of a call with several outputs, which the recording lacks.
      if (call.twin_decides != TwinDecides::kNothing && !gradient.input_gradients) {
        described_[{call.number, true}] = false;
        continue;
      }
      for (const int input : inputs_reached(call, gradient))
        judge_gradient(gradient_as_made(forward, call, gradient, input, recording_, recogniser_), call,
                       gradient, input, executor);
    }
  }

  // These are not the script's own results, so they can show a bug and decide nothing.
  void judge_hidden_derivatives(const AsMade& forward, const RecordedCall& call, Executor& executor) {
    for (const std::vector<Derivative::Mode>& modes : call.hidden_derivatives) {
      RecordedCall aside = call;
      aside.is_aside = true;
      aside.has_parts = false;
      aside.twin_decides = TwinDecides::kNothing;
      for (AsMade& made : stand_in_derivatives(forward, call, modes, recogniser_)) {
        Evaluation evaluation = std::move(executor.execute({&made.test}, Precision::kMultiprecision).front());
        const std::string by = made.test.program.operands[made.test.drawn.derivatives.front().input].name;
        if (evaluation.fails()) settle(made, aside, by, std::move(evaluation));
      }
    }
  }

  void judge_tangent(const AsMade& forward, const RecordedCall& call, const RecordedTangent& tangent,
                     Executor& executor) {
    std::vector<Input> seeds;
    seeds.push_back({"tangent", std::make_shared<const Tensor>(values_of(tangent.seed, recording_, 0))});
    AsMade made = recogniser_.derivative_of(forward, {{Derivative::Mode::kForward, tangent.input}},
                                            std::move(seeds), tangent.output);
    Evaluation evaluation;
    if (!made.matches.empty()) {
      evaluation = judge(made.test, {Returned{{values_of(tangent.result, recording_, 0)}}}, executor.policy(),
                         Precision::kMultiprecision);
    }
    settle(made, call, made.test.program.operands[tangent.input].name, std::move(evaluation));
  }

  // The script's own result is judged where it was recorded. Else a worker computes the gradient again.
  void judge_gradient(AsMade made, const RecordedCall& call, const RecordedGradient& gradient, int input,
                      Executor& executor) {
    Evaluation evaluation;
    if (!made.matches.empty() && gradient.input_gradients) {
      Tensor observed = values_of(gradient.input_gradients->at(input), recording_, 0);
      // A backward pass rounds each gradient to its tensor's own dtype, which automatic casting hides.
      if (call.cast_to) made.test.formula.outputs.front().dtype = observed.dtype;
      evaluation =
          judge(made.test, {Returned{{std::move(observed)}}}, executor.policy(), Precision::kMultiprecision);
    } else if (!made.matches.empty()) {
      evaluation = std::move(executor.execute({&made.test}, Precision::kMultiprecision).front());
    }
    settle(made, call, made.test.program.operands[input].name, std::move(evaluation));
  }

  void settle(AsMade& made, const RecordedCall& call, const std::string& gradient_by, Evaluation evaluation) {
    Executor& executor = executor_for(call);
    std::string& outside = made.test.outside_description;
    outside = why_outside_description(made, call, evaluation, recogniser_, harness_.generator, executor);
    if (!outside.empty() && fits_on_cpu(made, call, evaluation, executors_)) outside.clear();
    const bool is_unseen = call.has_unseen_error && evaluation.fails();
    if (is_unseen) outside = kUnseenError;
    if (!outside.empty())
      evaluation =
          judge(made.test, std::move(evaluation.observations), executor.policy(), Precision::kMultiprecision);

    CallVerdict line = line_for(made, call, gradient_by, evaluation, catalog_.dialect());
    if (withholds_values_ && !call.is_restated())
      line.call = call_without_values(without_transforms(made.test.program), catalog_.dialect().dtype_prefix);
    line.target = results_.targets.front().name;
    line.verdict = made.matches.empty() ? CallOutcome::kNotJudged : CallOutcome::kUndecided;
    if (!evaluation.observations.empty() && (!call.is_aside || evaluation.fails()))
      state_verdict(line, made, call, evaluation);
    if (is_unseen) {
      line.is_judged = true;
      line.verdict = CallOutcome::kSuspect;
    } else if (!outside.empty()) {
      line.is_judged = false;
      if (line.finding.empty()) line.verdict = CallOutcome::kUndecided;
      line.reason = "it is off a formula that may not apply, since " + outside;
    }
    // A gradient that a worker refuses was still computed in the script.
    const bool has_no_result =
        gradient_by.empty() && (line.is(CallOutcome::kRaises) || line.is(CallOutcome::kCrash));
    const bool is_decided = line.is_judged || has_no_result || evaluation.fails();
    line.gap = wholes_.settle(call, gradient_by.empty() ? Wholes::Pass::kForward : Wholes::Pass::kBackward,
                              is_decided);
    if (call.twin_decides != TwinDecides::kNothing)
      described_.try_emplace({call.number, !gradient_by.empty()}, true).first->second &= is_decided;
    if (call.is_aside && !evaluation.fails()) return;
    // A model's initialisers would outnumber its other calls, and their inputs are uninitialised memory.
    if (withholds_values_ && call.is_draw && line.finding.empty()) return;
    if (is_decided || !line.gap.empty() || call.is_draw) results_.script->calls.push_back(std::move(line));
  }

  void state_verdict(CallVerdict& line, const AsMade& made, const RecordedCall& call,
                     const Evaluation& evaluation) {
    Executor& executor = executor_for(call);
    results_.count(made.test, evaluation, false);
    const Profile& profile = executor.infos().front()->profile;
    if (const std::optional<Failure> failure = worst_failure(made.test, evaluation)) {
      const Verdict& verdict = failure->verdict;
      line.finding = !call.is_restated()
                         ? triage_as_made(made, call, *failure, triage_, harness_.generator, executor,
                                          withholds_values_ ? script_.text() : "")
                         : of_formulas_.emplace_back(formula_finding(*failure, executor.policy(), call)).id;
      state_failure(line, made.test, verdict, profile);
    } else if (!std::holds_alternative<Returned>(evaluation.observations.front())) {
      line.verdict = CallOutcome::kRaises;
    } else if (line.is_judged) {
      state_pass(line, made.test, evaluation, profile);
    }
  }

  // Judges a crash or an exception that ended the script outside any recorded call.
  void judge_ending() {
    ScriptResults& script = *results_.script;
    if (run_.was_stopped) {
      results_.add_gap(
          {kWholeScript, "the script was stopped at --time, so its later calls were not judged"});
    } else if (const std::optional<Unjudged> gap = ending_gap(recording_)) {
      results_.add_gap(*gap);
    }
    const bool is_told = (!recording_.calls.empty() && recording_.calls.back().failure.has_value()) ||
                         (!run_.compiled.empty() && run_.compiled.back().verdict.symptom == Symptom::kRaises);
    const std::optional<Observation>& ending = run_.crash ? run_.crash : recording_.raised;
    if (!ending || has_crashed_ || (is_told && !run_.crash)) return;
    const std::string source = run_.crash ? run_.crash_source : recording_.error_source;
    TestCase test = recogniser_.opaque(catalog_.dialect().library + ".script", false);
    Executor& executor = executors_.for_call("", {});
    const Evaluation evaluation = judge(test, {*ending}, executor.policy(), Precision::kExtended);
    CallVerdict& line = script.calls.emplace_back(CallVerdict{results_.targets.front().name,
                                                              "",
                                                              "a call whose arguments were not recorded",
                                                              "",
                                                              {source},
                                                              1,
                                                              CallOutcome::kRaises,
                                                              "it " + ending_text(*ending)});
    const std::optional<Failure> failure = worst_failure(test, evaluation);
    if (!failure) return;
    line.verdict = CallOutcome::kCrash;
    line.reason = symptom_text(test, failure->verdict);
    line.finding =
        triage_.triage(*failure, executor, AsGiven{.sources = {source}, .script = script_.text()}).value();
  }

  Harness harness_;
  Deadline deadline_;
  bool withholds_values_;
  const UserScript& script_;
  const ScriptRun& run_;
  const Recording& recording_;
  const Catalog& catalog_ = harness_.generator.catalog;
  Recogniser recogniser_{recording_, catalog_};
  ScriptExecutors executors_{harness_};
  Results results_;
  Triage triage_{harness_.generator};
  Wholes wholes_;
  bool has_crashed_ = false;
  std::vector<Finding> of_formulas_;
  // For each call with a twin, and each of its passes: whether descriptions have decided all of it.
  std::map<std::pair<std::size_t, bool>, bool> described_;
  std::chrono::steady_clock::time_point shown_ = std::chrono::steady_clock::now();
};

}  // namespace

Results judge_run(const Harness& harness, const UserScript& script, const ScriptRun& run,
                  const JudgingPlan& plan) {
  return ScriptJudge(harness, script, run, plan).run();
}

void add_script_run(Results& all, Results one) {
  all.targets.push_back(one.targets.front());
  all.add_counts(one, all.targets.size() - 1);
  for (Finding& finding : one.findings) {
    const auto same = std::ranges::find(all.findings, finding.id, &Finding::id);
    if (same == all.findings.end()) {
      all.findings.push_back(std::move(finding));
    } else {
      fold_into(*same, std::move(finding));
    }
  }
  std::ranges::move(one.script->calls, std::back_inserter(all.script->calls));
  std::ranges::move(one.script->passed_over, std::back_inserter(all.script->passed_over));
  std::ranges::move(one.script->notes, std::back_inserter(all.script->notes));
}

void find_passing_targets(Results& results) {
  const std::vector<CallVerdict>& calls = results.script->calls;
  for (Finding& finding : results.findings) {
    const CallVerdict& failed = *std::ranges::find(calls, finding.id, &CallVerdict::finding);
    for (const TargetInfo& target : results.targets) {
      const auto is_same = [&](const CallVerdict& each) {
        return each.target == target.name && each.api == failed.api && each.sources == failed.sources &&
               each.module == failed.module && each.gradient_by == failed.gradient_by;
      };
      const auto is_bad = [&](const CallVerdict& each) {
        return is_same(each) && !each.is(CallOutcome::kExact) && !each.is(CallOutcome::kRounding);
      };
      // A target that fails the finding on another line does not pass it.
      if (std::ranges::any_of(calls, is_same) && std::ranges::none_of(calls, is_bad) &&
          std::ranges::count(finding.failing, target.name) == 0)
        finding.passing.push_back(target.name);
    }
    rank_regression(finding, results.targets);
  }
}

}  // namespace ulpfuzz
