#include "engine/trials/trial_finding.h"

#include <fmt/format.h>

#include "core/base/error.h"
#include "core/program/text.h"
#include "engine/triage/compiled_finding.h"
#include "engine/trials/trial_inputs.h"

namespace ulpfuzz::trials {
namespace {

// A race may not show in every run of its reproducer.
constexpr int kConfirmations = 3;
// A reproducer's alarm also covers the import of the library.
constexpr int kAlarmSeconds = 120;

// A way to misbehave that no value shows. backends/worker/torch_trial_plain.py lists the places of each.
struct Misconduct {
  const char* name;
  Symptom symptom;
  const char* text;
};
constexpr auto kMisconducts = std::to_array<Misconduct>({
    {"late", Symptom::kUnwritten,
     "returns before it has written {}, which another thread or stream goes on to change"},
    {"altered", Symptom::kChangedInput, "changes its input {}"},
    {"reused", Symptom::kAliasing, "returns memory that its next call overwrites, in {}"},
});

std::string check_for(const CompiledVerdict& verdict, const Ending& ending) {
  const std::string place = fmt::format("left.get({})", ulpfuzz::quoted(verdict.place));
  const auto form = ending.forms.find(verdict.place);
  if (!verdict.element)
    return fmt::format("assert form_of({0}) == {1}, form_of({0})\n", place,
                       ulpfuzz::quoted(form == ending.forms.end() ? "None" : form->second));
  const CompiledElement& element = *verdict.element;
  const std::string observed = fmt::format("observed = {}[{}].item()\n", place, tuple_text(element.index));
  if (has_nan(element.expected))
    return observed + "assert observed != observed, observed  # The reference gives NaN.\n";
  if (verdict.symptom == Symptom::kFinite)
    return observed + "assert observed - observed != 0, observed  # The reference is not finite there.\n";
  return observed +
         fmt::format(
             "expected = {}  # The reference in float64.\nbound = {}\n"
             "assert observed == expected or abs(observed - expected) <= bound, (observed, expected)\n",
             python_number(element.expected,
                           kind_of(element.dtype) == Kind::kComplex ? DType::kComplex128 : DType::kFloat64),
             python_number({std::isfinite(element.allowed) ? element.allowed : 0}, DType::kFloat64));
}

Fault fault_of(const CompiledVerdict& verdict, const Ending& ending, const Trial& trial) {
  Fault fault{.rank = !verdict.fails()           ? Rank::kSuspect
                      : is_extreme(trial.values) ? Rank::kEdge
                                                 : Rank::kWrong,
              .oracle = verdict.is_of_gradient ? OracleName::kGradient : OracleName::kReference,
              .symptom = verdict.symptom,
              .behaviour = one_line(verdict.text, 400),
              .place = verdict.place,
              .check = check_for(verdict, ending)};
  if (verdict.element) fault.element = figures_of(*verdict.element, verdict.rung);
  return fault;
}

}  // namespace

std::vector<Fault> faults_in(const Ending& ending, const Subject& subject, const Trial& trial) {
  if (ending.how == Ending::How::kKilled)
    return {{Rank::kCrash, OracleName::kCrash, Symptom::kKilled, "kills the process with " + ending.text}};
  if (ending.how == Ending::How::kHung)
    return {{Rank::kCrash, OracleName::kCrash, Symptom::kHang, ending.text}};
  std::vector<Fault> faults;
  for (const Misconduct& each : kMisconducts) {
    const auto places = ending.faults.find(each.name);
    for (const std::string& place :
         places == ending.faults.end() ? std::vector<std::string>{} : places->second) {
      if (std::ranges::count(subject.written, place.substr(place.rfind(' ') + 1)) > 0) continue;
      faults.push_back(
          {Rank::kWrong, OracleName::kMemory, each.symptom,
           fmt::format(fmt::runtime(each.text), one_line(place)), place,
           fmt::format("assert {} not in faults[\"{}\"], faults\n", ulpfuzz::quoted(place), each.name)});
    }
  }
  for (const CompiledVerdict& verdict : ending.verdicts) {
    if (verdict.fails() || verdict.agreement == Agreement::kSuspect)
      faults.push_back(fault_of(verdict, ending, trial));
  }
  std::ranges::stable_sort(faults, {}, &Fault::rank);
  return faults;
}

Finding finding_for(const Fault& fault, const Subject& subject) {
  const std::string& function = subject.kernel.function;
  Finding finding{.rank = fault.rank,
                  .oracle = fault.oracle,
                  .symptom = fault.symptom,
                  .apis = {subject.kernel.api()},
                  .behaviour = fault.behaviour,
                  .element = fault.element};
  const bool is_about_value = is_wrong_element(fault.symptom) && fault.symptom != Symptom::kFinite;
  finding.signature = {{.op = trimmed_lower(function.substr(function.rfind('.') + 1)),
                        .oracle = fault.oracle,
                        .symptom = is_about_value ? Symptom::kValue : fault.symptom,
                        .is_suspect = fault.rank == Rank::kSuspect,
                        .variation = "trial"}};
  finding.id = id_of(finding.signature);
  if (fault.element) finding.worst_ulps = fault.element->ulps.value_or(kInfinity);
  return finding;
}

bool add_reproducer(Finding& finding, const Fault& fault, const Trial& trial, TrialWorker& worker,
                    const Dialect& dialect) {
  const TargetInfo& target = worker.info();
  // Python looks for an encoding in the first two lines, so outside text starts on the third.
  finding.reproducer = fmt::format(
      "# {}\n# Fails while the bug is present, and exits 0 once it is fixed.\n# {}\n# Seen with {} {} on "
      "{}.\n",
      finding.id, one_line(finding.summary(), 400), target.library, one_line(target.version),
      one_line(target.device));
  std::string call = worker.reproducer(trial, dialect);
  if (fault.symptom == Symptom::kHang)
    call.insert(call.rfind("\nplan_ = "),
                fmt::format("\n__import__(\"signal\").alarm({})  # Ends the hang.", kAlarmSeconds));
  finding.reproducer += call + fault.check;
  // A hang has already had a long time, and a suspect result fails nothing.
  if (fault.symptom == Symptom::kHang || fault.rank == Rank::kSuspect) return true;
  for (int i = 0; i < kConfirmations; ++i) {
    const Observation ending = worker.run_script(finding.reproducer);
    const auto* raised = std::get_if<Raised>(&ending);
    if (fault.check.empty() ? !std::holds_alternative<Returned>(ending)
                            : raised != nullptr && raised->type == "AssertionError")
      return true;
  }
  return false;
}

}  // namespace ulpfuzz::trials
