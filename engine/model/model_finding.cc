#include "engine/model/model_finding.h"

#include <fmt/format.h>
#include <xxhash.h>

#include "core/base/error.h"
#include "core/base/time_limit.h"
#include "core/program/text.h"
#include "engine/triage/emitter.h"

namespace ulpfuzz::model {
namespace {

// A reproducer's alarm also covers the import of the library and the loading of the model.
constexpr double kAlarmFactor = 2;

double with_digits(double value, int digits) {
  return std::strtod(fmt::format("{:.{}e}", value, digits - 1).c_str(), nullptr);
}

std::string values_text(const Slot& slot, const Values& values) {
  const auto text = [&](double value) { return number_text({slot.held(value)}, slot.dtype); };
  const auto [least, most] = std::ranges::minmax(values);
  if (least == most)
    return fmt::format("{} {} {}", slot.name, values.size() > 1 ? "is all" : "=", text(least));
  return fmt::format("{} from {} to {}", slot.name, text(least), text(most));
}

std::string header_for(const Finding& finding, const TargetInfo& target) {
  // Python looks for an encoding in the first two lines, so outside text starts on the third.
  return fmt::format(
      "# {}\n# Fails while the bug is present, and exits 0 once it is fixed.\n# {}\n# Seen with {} {} on "
      "{}.\n",
      finding.id, one_line(finding.summary(), 400), target.library, one_line(target.version),
      one_line(target.device));
}

bool fails_as_said(const Observation& ending, Symptom symptom) {
  if (symptom == Symptom::kKilled || symptom == Symptom::kHang)
    return std::holds_alternative<Crashed>(ending) || std::holds_alternative<TimedOut>(ending);
  const auto* raised = std::get_if<Raised>(&ending);
  if (symptom == Symptom::kRaises) return !std::holds_alternative<Returned>(ending);
  return raised != nullptr && raised->type == "AssertionError";
}

}  // namespace

Input simplified(Input input, int tries, const std::function<bool(const Input&)>& still_fails) {
  settle(input);
  const auto attempt = [&](std::size_t slot, std::size_t begin, std::size_t end,
                           const std::function<double(double)>& change) {
    if (tries <= 0 || is_short_of_time() || interrupted()) return false;
    Input candidate = input;
    for (std::size_t i = begin; i < std::min(end, input.values[slot].size()); ++i)
      candidate.values[slot][i] = input.form->slots[slot].held(change(input.values[slot][i]));
    if (candidate.values == input.values) return true;
    --tries;
    if (!still_fails(candidate)) return false;
    input = std::move(candidate);
    return true;
  };
  const auto zero = [](double) { return 0.0; };
  for (std::size_t slot = 0; slot < input.values.size(); ++slot) {
    const std::size_t count = input.values[slot].size();
    if (attempt(slot, 0, count, zero)) continue;
    attempt(slot, 0, count, [first = input.values[slot].front()](double) { return first; });
    for (int digits = 1; digits <= 4 && !input.form->slots[slot].is_whole(); ++digits) {
      if (attempt(slot, 0, count, [&](double value) { return with_digits(value, digits); })) break;
    }
  }
  for (std::size_t parts = 2; parts <= 8; parts *= 2) {
    for (std::size_t slot = 0; slot < input.values.size(); ++slot) {
      const std::size_t count = input.values[slot].size();
      // A tensor of one value is already simple to read.
      if (std::ranges::count(input.values[slot], input.values[slot].front()) ==
          std::ssize(input.values[slot]))
        continue;
      const std::size_t length = (count + parts - 1) / parts;
      for (std::size_t begin = 0; begin < count; begin += length) attempt(slot, begin, begin + length, zero);
    }
  }
  return input;
}

Finding finding_for(std::string op, OracleName oracle, Symptom symptom, const std::string& cause) {
  // The op becomes part of a file's name.
  op = trimmed_lower(op);
  std::erase_if(op, [](unsigned char letter) { return std::isalnum(letter) == 0 && letter != '_'; });
  op.erase(0, op.find_first_not_of('_'));
  Finding finding{.oracle = oracle, .symptom = symptom};
  finding.signature = {{.op = op.empty() ? "model" : op.substr(0, 60),
                        .oracle = oracle,
                        .symptom = symptom,
                        .variation = fmt::format("model {:016x}", XXH3_64bits(cause.data(), cause.size()))}};
  finding.id = id_of(finding.signature);
  return finding;
}

bool add_reproducer(Finding& finding, Session& session, std::size_t target, const Trial& trial,
                    const Check& check) {
  const TargetInfo& info = session.results.targets[target];
  const Input& input = trial.input;
  const bool is_withheld = input.is_from_example && !session.plan.saves_examples;
  std::vector<std::string> names;
  for (std::size_t i = 0; i < input.values.size(); ++i) {
    const Slot& slot = input.form->slots[i];
    names.push_back(fmt::format("{}: {}{}", slot.name, name_of(slot.dtype), tuple_text(slot.shape)));
    if (!is_withheld) finding.trigger.push_back(values_text(slot, input.values[i]));
  }
  if (!input.form->sizes.empty()) finding.trigger.push_back(sizes_text(*input.form));
  if (trial.infers) finding.trigger.emplace_back("with gradients turned off");
  for (const Fault& each : trial.faults)
    finding.trigger.push_back(fmt::format("in a mutant ({}: {})", one_line(each.module), each.text()));
  if (is_withheld)
    finding.trigger.emplace_back("on an input made from your examples, which only --save-examples saves");
  finding.call = fmt::format("{}({})", session.plan.model.function, fmt::join(names, ", "));
  finding.dtype = finding.element ? finding.element->dtype : dtype_of(input);
  finding.arithmetic = info.arithmetic;

  const Program program = operands_of(input);
  const Emitter emitter(session.dialect, info.device);
  std::vector<std::string> statements;
  for (int i = 0; i < std::ssize(program.operands); ++i)
    std::ranges::copy(emitter.operand(program, i, 0), std::back_inserter(statements));
  if (finding.symptom == Symptom::kHang)
    statements.push_back(fmt::format("__import__(\"signal\").alarm({:.0f})  # Ends the hang.",
                                     std::ceil(kAlarmFactor * session.plan.timeout_seconds)));
  const std::string script =
      header_for(finding, info) + session.workers[target].reproducer(trial, statements, check);
  if (!is_withheld) finding.reproducer = script;
  return fails_as_said(
      session.pool.make_target(target, {.questions = Questions::kModel})->run_script(script, 0),
      finding.symptom);
}

}  // namespace ulpfuzz::model
