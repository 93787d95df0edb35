#include "engine/triage/reproducer.h"

#include <fmt/format.h>

#include <cmath>
#include <sstream>

#include "backends/arena.h"
#include "core/base/error.h"
#include "core/cases/bound_methods.h"
#include "core/program/text.h"
#include "engine/triage/emitter.h"
#include "engine/triage/explain.h"

namespace ulpfuzz {
namespace {

// Names the generator in backends/worker/shared_transforms.py.
constexpr std::string_view kVariedHeaps = "varied_heaps";

std::string indented(const std::string& statements) {
  std::string text;
  std::istringstream lines(statements);
  for (std::string each; std::getline(lines, each);) text += (each.empty() ? "" : "    ") + each + '\n';
  return text;
}

class Script {
 public:
  Script(const TestCase& test, const Verdict& verdict, const TargetInfo& target, const Dialect& dialect)
      : test_(test),
        program_(with_bound_methods(
            target.compiles() ? compiled(test_.program, target.setup.compiler) : test_.program, target)),
        verdict_(verdict),
        target_(target),
        dialect_(dialect),
        emitter_(dialect, target.device) {}

  Reproducer write(const Finding& finding, bool has_guards, Heap heap) {
    header(finding);
    std::string source = body(has_guards, heap);
    return {std::move(source), states_check_};
  }

  std::string body(bool has_guards, Heap heap) {
    imports();
    const std::string preamble = std::exchange(text_, {});
    for (const auto& earlier : test_.history) earlier_call(earlier, has_guards);
    std::string script = statements(has_guards);
    // A dialect with no transforms has no source for the loop.
    if (heap == Heap::kVaried && !dialect_.transforms.source_for(kVariedHeaps).empty())
      script = fmt::format("for _ in {}():\n{}", kVariedHeaps, indented(script));
    const std::string functions = dialect_.transforms.source_for(preamble + script);
    return preamble + (functions.empty() || preamble.ends_with("\n\n") ? "" : "\n") + functions + script;
  }

 private:
  // An earlier call that raised in the worker may still have done damage, so the script ignores its errors.
  void earlier_call(const std::shared_ptr<const TestCase>& earlier, bool has_guards) {
    line("try:");
    text_ += indented(Script(*earlier, verdict_, target_, dialect_).statements(has_guards));
    line("except Exception:\n    pass\n");
  }

  std::string statements(bool has_guards) {
    if (fmt::format("{} {}", call_text(program_, ""), fmt::join(target_.setup.statements, " "))
            .find(kDeviceVariable) != std::string::npos)
      line("{} = {}", kDeviceVariable, ulpfuzz::quoted(target_.device));
    const int watched =
        verdict_.oracle == OracleName::kMemory ? storage_owner(program_, verdict_.subject) : -1;
    for (int i = 0; i < std::ssize(program_.operands); ++i) {
      const bool is_guarded = has_guards || storage_owner(program_, i) == watched;
      for (const std::string& text : emitter_.operand(program_, i, is_guarded ? guard_of(i) : 0))
        line("{}", text);
    }
    const std::string definitions = definitions_text(program_, dialect_.dtype_prefix);
    if (!definitions.empty()) text_ += '\n' + definitions;
    if (program_.state.seeding) line("{}", state_text(program_.state));
    if (verdict_.oracle == OracleName::kMemory) line("before = {}", watched_element());
    steps();
    assertion();
    return std::move(text_);
  }

  template <class... Arguments>
  void line(fmt::format_string<Arguments...> format, Arguments&&... arguments) {
    text_ += fmt::format(format, std::forward<Arguments>(arguments)...) + '\n';
  }

  // Python looks for an encoding in the first two lines, so outside text starts on the third.
  void header(const Finding& finding) {
    const auto names = [](const std::vector<std::string>& all) {
      return one_line(fmt::format("{}", fmt::join(all, ", ")), 400);
    };
    line("# {}: {}", finding.id, test_.binding().api);
    line("# Fails while the bug is present, and exits 0 once it is fixed.");
    line("# It {}", one_line(finding.summary(), 400));
    line("# Seen with {} {} on {}. Fails: {}.{}", target_.library, one_line(target_.version),
         one_line(target_.device), names(finding.failing),
         finding.passing.empty() ? "" : fmt::format(" Passes: {}.", names(finding.passing)));
    if (!target_.arithmetic.empty()) line("# Arithmetic: {}.", names(target_.arithmetic));
    for (const std::string& kernel : finding.trace.kernels) line("# Kernel: {}", one_line(kernel, 400));
  }

  void imports() {
    if (!target_.setup.environment.empty()) line("import os");
    for (const auto& [name, value] : target_.setup.environment)
      line("os.environ[{}] = {}", ulpfuzz::quoted(name), ulpfuzz::quoted(value));
    std::set<std::string> imports(target_.setup.imports.begin(), target_.setup.imports.end());
    std::set<std::string> callees = callees_of(program_);
    for (const auto& earlier : test_.history) callees.merge(callees_of(earlier->program));
    for (const std::string& callee : callees) {
      if (!callee.starts_with(dialect_.api_prefix))
        imports.insert("import " + callee.substr(0, callee.find('.')));
    }
    for (const std::string& module : target_.setup.modules) imports.insert("import " + module);
    if (verdict_.symptom == Symptom::kHang) imports.insert("import signal");
    if (verdict_.symptom == Symptom::kRunsOutOfMemory) imports.insert("import resource");
    if (verdict_.symptom == Symptom::kRunsOutOfMemory && !target_.is_on_cpu())
      imports.insert({"import os", "import threading", "import time"});
    if (!target_.setup.folders.empty()) line("import sys");
    for (const std::string& folder : target_.setup.folders)
      line("{}{})", kFolderLine, ulpfuzz::quoted(folder));
    for (const auto& [alias, real] : target_.setup.aliases) {
      imports.erase("import " + alias);
      line("{} = __import__(\"importlib\").import_module({})", alias, ulpfuzz::quoted(real));
    }
    for (const std::string& statement : imports) line("{}", statement);
    line("");
    // A worker runs on one thread. Backward kernels split even a few rows between threads.
    const bool may_use_threads = !bodies_of(program_).empty() || test_.drawn.elements() > kLongestShort;
    if (may_use_threads && dialect_.templates.contains("one_thread"))
      line("{}", emitter_.fill("one_thread", {}));
    for (const std::string& statement : target_.setup.statements) line("{}", statement);
    if (verdict_.symptom == Symptom::kHang)
      line("signal.alarm({:.0f})  # Ends the hang.",
           std::ceil(std::get<TimedOut>(verdict_.evidence).seconds));
    if (verdict_.symptom == Symptom::kRunsOutOfMemory) memory_limit();
  }

  void memory_limit() {
    if (!target_.is_on_cpu()) {
      line("def watch_memory():  # A GPU driver does not start under a limit on address space.");
      line("    peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss << 10");
      line("    limit = peak() + (4 << 30)");
      line("    while peak() < limit:\n        time.sleep(0.01)\n    os.abort()");
      line("threading.Thread(target=watch_memory, daemon=True).start()");
    } else {
      line(R"(limit = int(open("/proc/self/statm").read().split()[5]) * resource.getpagesize() + (2 << 30))");
      line("resource.setrlimit(resource.RLIMIT_DATA, (limit, resource.getrlimit(resource.RLIMIT_DATA)[1]))");
    }
  }

  void steps() {
    const bool may_be_refused = test_.may_be_invalid() && verdict_.outcome == Outcome::kFail;
    const std::string_view indent = may_be_refused ? "    " : "";
    if (may_be_refused) line("try:");
    for (std::size_t i = 0; i < program_.steps.size(); ++i) {
      line("{}{} = {}", indent, slot_name(program_, static_cast<int>(program_.operands.size() + i)),
           step_text(program_, program_.steps[i], dialect_.dtype_prefix));
    }
    if (target_.is_cuda()) line("{}{}", indent, emitter_.fill("wait_for_cuda", {}));
    if (!may_be_refused) return;
    line("except Exception as error:  # An orderly refusal is right.");
    std::vector<std::string> phrases;
    std::ranges::transform(target_.internal_errors, std::back_inserter(phrases),
                           [](const std::string& each) { return ulpfuzz::quoted(each); });
    line("    internal_errors = [{}]", fmt::join(phrases, ", "));
    line(
        "    if any(each in f\"{{type(error).__name__}}: {{error}}\" for each in internal_errors):\n        "
        "raise");
  }

  [[nodiscard]] std::int64_t guard_of(std::size_t operand) const {
    return 2 * guard_count(program_.operands[operand].tensor->dtype);
  }

  [[nodiscard]] std::string watched_element() const {
    // On such a device, a write to an input may never reach the storage that it was cut from.
    if (verdict_.symptom == Symptom::kChangedInput && emitter_.sends_inputs())
      return emitter_.fill("contents", {{"x", std::get<BadWrite>(verdict_.evidence).operand}});
    const std::int64_t position = guard_of(verdict_.subject) + verdict_.index.front();
    return fmt::format(
        "repr({})",
        emitter_.fill("element", {{"x", std::get<BadWrite>(verdict_.evidence).operand + "_storage"},
                                  {"index", std::to_string(position)}}));
  }

  [[nodiscard]] std::vector<std::string> output_names() const {
    const std::size_t count = test_.formula.outputs.size() + program_.twin_count;
    std::vector<std::string> names;
    for (const int slot : program_.results) names.push_back(slot_name(program_, slot));
    const Output& first = test_.formula.outputs.front();
    if (count == 1 && first.item >= 0 && !first.is_unknown && test_.drawn.derivatives.empty())
      return {fmt::format("{}[{}]", names.front(), first.item)};
    if (names.size() == count) return names;
    // The last result is a tuple that holds the remaining outputs.
    const std::string tuple = names.back();
    names.pop_back();
    for (int item = 0; names.size() < count; ++item) names.push_back(fmt::format("{}[{}]", tuple, item));
    return names;
  }

  [[nodiscard]] std::string element_of(const std::string& tensor) const {
    const Index& index = verdict_.index;
    return emitter_.fill(
        "element",
        {{"x", tensor}, {"index", index.empty() ? "()" : fmt::format("{}", fmt::join(index, ", "))}});
  }

  void assertion() {
    const Symptom symptom = verdict_.symptom;
    if (verdict_.oracle == OracleName::kMemory) {
      line("after = {}", watched_element());
      line("assert after == before, (before, after)");
    } else if (verdict_.is_of_twins) {
      twin_assertion();
    } else if (symptom == Symptom::kDistribution) {
      line("observed = {}",
           emitter_.fill(
               "share_up_to",
               {{"x", output_names().front()},
                {"value", python_number({std::get<Threshold>(verdict_.evidence).value}, DType::kFloat64)}}));
      line("expected = {:.6f}  # From the distribution function.", static_cast<double>(verdict_.expected.re));
      line("bound = {:.6f}  # A sound sampler is further off once in 1e12 calls.",
           static_cast<double>(verdict_.allowed.hard));
      line("assert abs(observed - expected) <= bound, (observed, expected)");
    } else if (symptom == Symptom::kShape || symptom == Symptom::kDType) {
      const Output& output = test_.formula.outputs[verdict_.subject];
      const std::string name = output_names()[verdict_.subject];
      // A worker sees only the copy that comes back from such a device.
      if (emitter_.sends_inputs()) line("fetched = {}", emitter_.fill("fetched", {{"x", name}}));
      line("observed = (tuple({0}.shape), {0}.dtype)", emitter_.sends_inputs() ? "fetched" : name);
      line("assert observed == ({}, {}{}), observed", tuple_text(output.shape), dialect_.dtype_prefix,
           name_of(output.dtype));
    } else if (symptom == Symptom::kCheck) {
      check_assertion();
    } else if (symptom == Symptom::kZeroSign) {
      line("observed = {}", element_of(output_names()[verdict_.subject]));
      line("assert str(observed) == \"{}\", observed  # IEEE 754 gives the sign of this zero.",
           number_text(verdict_.expected, DType::kFloat64));
    } else if (is_about_element(symptom) && test_.formula.outputs.front().is_unknown) {
      line("outputs = {0} if isinstance({0}, (tuple, list)) else [{0}]",
           slot_name(program_, program_.results.front()));
      line("observed = {}", element_of(fmt::format("outputs[{}]", verdict_.subject)));
      value_assertion(std::nullopt);
    } else if (is_about_element(symptom)) {
      line("observed = {}", element_of(output_names()[verdict_.subject]));
      value_assertion(std::nullopt);
    }
  }

  void twin_assertion() {
    const std::vector<std::string> names = output_names();
    if (verdict_.symptom != Symptom::kRelation) {
      line("observed, expected = ({0}.shape, {0}.dtype), ({1}.shape, {1}.dtype)", names[0], names[1]);
      return line("assert observed == expected, (observed, expected)");
    }
    line("observed = {}", element_of(names[0]));
    line("expected = {}", element_of(names[1]));
    line("bound = {:.4g}  # What two sound results may differ by, for these inputs.",
         static_cast<double>(verdict_.allowed.hard));
    line(
        "assert repr(observed) == repr(expected) or abs(observed - expected) <= bound, (observed, expected)");
  }

  void check_assertion() {
    const Check& check = test_.formula.checks[verdict_.subject];
    line("# check {}", check.text);
    const std::optional<std::string> left = emitter_.node(test_, check.left, output_names());
    states_check_ = left.has_value();
    if (!left)
      return line(
          R"(raise SystemExit("This script cannot state the check; `ulpfuzz replay` judges the saved case."))");
    line("observed = {}", element_of(*left));
    const std::optional<std::string> right = emitter_.node(test_, check.right, output_names());
    value_assertion(right && is_finite(verdict_.expected) ? std::optional(element_of(*right)) : std::nullopt);
  }

  void value_assertion(const std::optional<std::string>& recomputed) {
    const DType dtype = observed_dtype(test_, verdict_);
    const Number rounded = convert(dtype, verdict_.expected);
    const bool is_disagreement = verdict_.symptom == Symptom::kDisagrees;
    const std::string expected =
        python_number(is_finite(rounded) ? verdict_.expected : rounded, expected_dtype(test_, verdict_));
    const std::string source = is_disagreement
                                   ? "From the other target"
                                   : fmt::format("The {}op's formula, evaluated with {} bits",
                                                 test_.drawn.derivatives.empty() ? "" : "derivative of the ",
                                                 verdict_.reference_bits);
    line("expected = {}", recomputed.value_or(fmt::format("{}  # {}.", expected, source)));
    const Extended bound =
        verdict_.error > verdict_.allowed.hard ? verdict_.allowed.hard : verdict_.allowed.tight;
    std::string condition = "observed == expected";
    if (!is_finite(rounded)) {
      if (std::isnan(magnitude(rounded))) condition = "observed != observed";
      if (is_finite(verdict_.observed) && !is_finite(verdict_.expected))
        condition = "observed - observed != 0";
    } else if (!std::isfinite(static_cast<double>(bound))) {
      condition = "observed - observed == 0";
    } else if (bound > 0) {
      line("bound = {:.4g}  # What a sound implementation may err by, for these inputs.",
           static_cast<double>(bound));
      const char* smaller =
          std::fabs(verdict_.expected.re) < std::fabs(verdict_.expected.im) ? ".real" : ".imag";
      condition = fmt::format("abs({}) <= bound", verdict_.symptom == Symptom::kSmallerPart
                                                      ? fmt::format("(observed - expected){}", smaller)
                                                      : "observed - expected");
    }
    line("assert {}, (observed, expected)", condition);
  }

  const TestCase& test_;
  const Program program_;
  const Verdict& verdict_;
  const TargetInfo& target_;
  const Dialect& dialect_;
  Emitter emitter_;
  std::string text_;
  bool states_check_ = true;
};

}  // namespace

Reproducer write_reproducer(const Finding& finding, const TestCase& test, const Verdict& verdict,
                            const TargetInfo& target, const Dialect& dialect, bool has_guards, Heap heap) {
  return Script(test, verdict, target, dialect).write(finding, has_guards, heap);
}

std::string write_call_script(const TestCase& test, const TargetInfo& target, const Dialect& dialect) {
  // A crash needs no assertion.
  const Verdict crash{Outcome::kFail, OracleName::kCrash, Symptom::kKilled};
  return Script(test, crash, target, dialect).body(false, Heap::kAsItIs);
}

std::string standalone_script(const std::string& script, const TargetInfo& target, const Dialect& dialect) {
  const Setup& setup = target.setup;
  std::string head = setup.environment.empty() ? "" : "import os\n";
  for (const auto& [name, value] : setup.environment)
    head += fmt::format("os.environ[{}] = {}\n", ulpfuzz::quoted(name), ulpfuzz::quoted(value));
  for (const std::string& line : setup.imports) head += line + '\n';
  for (const std::string& module : setup.modules) head += "import " + module + '\n';
  head += '\n';
  for (const std::string& line : setup.statements) head += line + '\n';
  if ((head + script).find(kDeviceVariable) != std::string::npos)
    head += fmt::format("{} = {}\n", kDeviceVariable, ulpfuzz::quoted(target.device));
  return head + '\n' + dialect.transforms.source_for(head + script) + script;
}

bool reproduces(const Observation& run, const Verdict& verdict) {
  const auto* raised = std::get_if<Raised>(&run);
  switch (verdict.symptom) {
    case Symptom::kKilled:
    case Symptom::kRunsOutOfMemory:
      return std::holds_alternative<Crashed>(run);
    case Symptom::kHang:
      return std::holds_alternative<TimedOut>(run) || std::holds_alternative<Crashed>(run);
    case Symptom::kAssert: {
      // A compiler's exception is internal only because the uncompiled call ran, which a script does not
      // show. Past its first words, the message has names and paths that differ from run to run.
      constexpr std::size_t kStableLength = 40;
      const auto* first = std::get_if<Raised>(&verdict.evidence);
      return raised != nullptr &&
             (raised->is_internal_assert ||
              (first != nullptr && raised->message.starts_with(first->message.substr(0, kStableLength))));
    }
    case Symptom::kRaises:
      return raised != nullptr || std::holds_alternative<Unsupported>(run);
    case Symptom::kCheck:
    case Symptom::kShape:
    case Symptom::kDType:
      // A wrong index or a missing result raises before the assertion.
      return raised != nullptr && raised->type != "SyntaxError" && raised->type != "NameError";
    default:
      return raised != nullptr && raised->type == "AssertionError";
  }
}

}  // namespace ulpfuzz
