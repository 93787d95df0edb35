#include "engine/app/script_judge.h"

#include <fmt/format.h>

#include "engine/app/script_gaps.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/record/gradients.h"
#include "engine/record/second_opinion.h"
#include "engine/record/tensor_values.h"
#include "engine/triage/explain.h"
#include "engine/triage/investigation.h"

namespace ulpfuzz {
namespace {

std::vector<std::string> uncompiled(std::vector<std::string> modes) {
  std::erase(modes, "compile");
  return modes;
}

class ScriptJudge {
 public:
  ScriptJudge(const Workbench& workbench, const UserScript& script, const ScriptRun& run, Deadline deadline)
      : workbench_(workbench),
        deadline_(deadline),
        script_(script),
        run_(run),
        recording_(run.recording),
        report_{0, workbench.targets()} {
    report_.script = {{}, recording_.passed_over};
  }

  Report run() {
    for (const RecordedCall& call : recording_.calls) {
      if (!call.has_ended && (!run_.death || has_died_)) continue;
      has_died_ = has_died_ || !call.has_ended;
      if (interrupted() || std::chrono::steady_clock::now() > deadline_) {
        report_.add_gap({kWholeRun, "the run was stopped before it had judged these calls"});
      } else if (fits_in_a_worker(call)) {
        judge_call(call);
      } else {
        report_.script->passed_over.push_back({call.steps.back().api, "tensors that span over 2 GiB", 1});
      }
    }
    judge_ending();
    add_script_gaps(report_);
    return std::move(report_);
  }

 private:
  [[nodiscard]] Observation observation_of(const RecordedCall& call,
                                           std::span<const RecordedTensor> outputs) const {
    if (!call.has_ended) return *run_.death;
    if (call.failure) return *call.failure;
    Returned returned;
    for (const RecordedTensor& each : outputs) returned.outputs.push_back(values_of(each, recording_, 0));
    return returned;
  }

  void judge_call(const RecordedCall& call) {
    const std::vector<SharedTensor> tensors = recogniser_.tensors_of(call, 0);
    Examiner& examiner = examiners_.for_call(call.device, uncompiled(call.modes));
    const auto judge_result = [&](AsMade made, std::span<const RecordedTensor> outputs) {
      // Only a call that its description draws is known to be valid.
      made.trial.call.is_speculative =
          !made.is_drawable() && (!call.has_ended || call.failure || made.matches.empty());
      settle(made, call, "", examiner.assess(made.trial, {observation_of(call, outputs)}, Depth::kPrecise));
    };
    for (std::size_t i = 0; i < call.results.size(); ++i) {
      judge_result(
          recogniser_.recognise_output(call, tensors, i),
          std::span(call.outputs).subspan(std::min(i, call.outputs.size()), call.outputs.empty() ? 0 : 1));
      if (call.outputs.empty()) break;
    }
    if (!call.results.empty()) return;
    if (!call.changed.empty() && !wholes_.settle(call, Wholes::Pass::kForward, false).empty())
      report_.add_gap({call.steps.front().api, "no description says what it writes to its arguments"});
    if (call.outputs.empty() && call.has_ended && !call.failure) return;
    const AsMade forward = recogniser_.recognise(call, tensors);
    judge_result(forward, call.outputs);
    for (const RecordedGradient& gradient : call.gradients) {
      for (const int input : inputs_reached(call, gradient))
        judge_gradient(gradient_as_made(forward, call, gradient, input, recording_, recogniser_), call,
                       gradient, input, examiner);
    }
  }

  // The script's own result is judged where it was recorded. Else a worker computes the gradient again.
  void judge_gradient(AsMade made, const RecordedCall& call, const RecordedGradient& gradient, int input,
                      Examiner& examiner) {
    Exam exam;
    if (!made.matches.empty() && gradient.slopes) {
      Tensor slope = values_of(gradient.slopes->at(input), recording_, 0);
      // A backward pass rounds each gradient to its tensor's own dtype, which automatic casting hides.
      if (call.cast_to) made.trial.formula.outputs.front().dtype = slope.dtype;
      exam = examiner.assess(made.trial, {Returned{{std::move(slope)}}}, Depth::kPrecise);
    } else if (!made.matches.empty()) {
      exam = std::move(examiner.examine({&made.trial}, Depth::kPrecise).front());
    }
    settle(made, call, made.trial.call.buffers[input].name, std::move(exam));
  }

  void settle(const AsMade& made, const RecordedCall& call, const std::string& gradient_by, Exam exam) {
    Examiner& examiner = examiners_.for_call(call.device, uncompiled(call.modes));
    const bool is_wrong = exam.fails() && std::holds_alternative<Returned>(exam.observations.front());
    std::string doubt = is_wrong ? made.doubt : "";
    if (is_wrong && doubt.empty() && !made.is_drawable() &&
        !description_holds(made, call, recogniser_, workbench_.generator(), examiner))
      doubt = "no description has these sizes or options";
    if (!doubt.empty()) cast_doubt(exam, doubt);

    CallVerdict line = line_for(made, call, gradient_by, exam, catalog_.dialect());
    line.target = report_.targets.front().name;
    line.verdict = made.matches.empty() ? "not judged" : "undecided";
    if (!call.results.empty() && !call.inside.empty()) line.api = call.inside;
    if (!exam.observations.empty()) state_verdict(line, made, call, exam);
    if (!doubt.empty()) {
      line.is_judged = false;
      if (line.finding.empty()) line.verdict = "undecided";
      line.reason = "it is off a formula that may not apply, since " + doubt;
    }
    // A gradient that a worker refuses was still computed in the script.
    const bool has_no_result = gradient_by.empty() && (line.verdict == "raises" || line.verdict == "crash");
    const bool is_decided = line.is_judged || has_no_result || exam.fails();
    line.gap = wholes_.settle(call, gradient_by.empty() ? Wholes::Pass::kForward : Wholes::Pass::kBackward,
                              is_decided);
    if (is_decided || !line.gap.empty() || call.is_draw) report_.script->calls.push_back(std::move(line));
  }

  void state_verdict(CallVerdict& line, const AsMade& made, const RecordedCall& call, const Exam& exam) {
    Examiner& examiner = examiners_.for_call(call.device, uncompiled(call.modes));
    report_.count(made.trial, exam, false);
    const Profile& profile = examiner.infos().front()->profile;
    if (const std::optional<Failure> failure = worst_failure(made.trial, exam)) {
      const Verdict& verdict = failure->verdict;
      line.finding =
          add_as_made(made, exam, call,
                      verdict.fit == Fit::kFail ? examiners_.for_call(call.device, call.modes) : examiner,
                      catalog_, report_.findings);
      state_fault(line, made.trial, verdict, profile);
    } else if (!std::holds_alternative<Returned>(exam.observations.front())) {
      line.verdict = "raises";
    } else if (line.is_judged) {
      state_pass(line, made.trial, exam, profile);
    }
  }

  // What ended the script outside any call that was recorded.
  void judge_ending() {
    ScriptReport& script = *report_.script;
    if (run_.was_stopped) {
      report_.add_gap({kWholeScript, "the script was stopped at --time, so its later calls were not judged"});
    } else if (const std::optional<Unjudged> gap = ending_gap(recording_)) {
      report_.add_gap(*gap);
    }
    const bool is_told = !recording_.calls.empty() && recording_.calls.back().failure.has_value();
    const std::optional<Observation>& ending = run_.death ? run_.death : recording_.raised;
    if (!ending || has_died_ || (is_told && !run_.death)) return;
    const std::string source = run_.death ? run_.death_source : recording_.error_source;
    Trial trial = recogniser_.opaque(catalog_.dialect().library + ".script", false);
    Examiner& examiner = examiners_.for_call("", {});
    const Exam exam = examiner.assess(trial, {*ending}, Depth::kWide);
    CallVerdict& line = script.calls.emplace_back(CallVerdict{report_.targets.front().name,
                                                              "",
                                                              "a call whose arguments were not recorded",
                                                              "",
                                                              {source},
                                                              1,
                                                              "raises",
                                                              "it " + ending_text(*ending)});
    const std::optional<Failure> failure = worst_failure(trial, exam);
    if (!failure) return;
    const Verdict& verdict = failure->verdict;
    Finding finding{finding_id(trial, verdict, symptom_key(trial, verdict)),
                    Rank::kCrash,
                    std::make_shared<const Trial>(trial),
                    verdict,
                    {},
                    {trial.drawn.dtype()},
                    {line.target},
                    {},
                    fault_words(trial, verdict)};
    finding.reproducer = script_.text();
    finding.sources = {source};
    line.verdict = "crash";
    line.reason = finding.fault;
    line.finding = finding.id;
    report_.findings.push_back(std::move(finding));
  }

  const Workbench& workbench_;
  Deadline deadline_;
  const UserScript& script_;
  const ScriptRun& run_;
  const Recording& recording_;
  const Catalog& catalog_ = workbench_.generator().catalog;
  Recogniser recogniser_{recording_, catalog_};
  ScriptExaminers examiners_{workbench_};
  Report report_;
  Wholes wholes_;
  bool has_died_ = false;
};

}  // namespace

Report judge_run(const Workbench& workbench, const UserScript& script, const ScriptRun& run,
                 Deadline deadline) {
  return ScriptJudge(workbench, script, run, deadline).run();
}

}  // namespace ulpfuzz
