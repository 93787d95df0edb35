// Reproducers of drawn cases, run on PyTorch.
#include "engine/triage/reproducer.h"

#include <gtest/gtest.h>

#include "engine/call/text.h"
#include "tests/generate/shipped_cases.h"
#include "tests/oracles/python.h"

namespace ulpfuzz {
namespace {

// One process runs all the scripts, since a process for each would take minutes.
constexpr std::string_view kPreamble = R"(
def run(source, must_fail=False):
    scope = {}
    try:
        exec(source, scope)
    except AssertionError:
        assert must_fail, repr(source)
    except Exception as error:
        raise RuntimeError(repr((error, source))) from error
    else:
        assert not must_fail, repr(source)
    return scope
)";

std::string reproducer_of(const Trial& trial, const Verdict& verdict, bool has_guards) {
  Finding finding;
  finding.trial = std::make_shared<const Trial>(trial);
  finding.verdict = verdict;
  return ulpfuzz::quoted(
      write_reproducer(finding, torch_target().info(), shipped_catalog().dialect(), has_guards));
}

void expect_runs(const std::string& statements) {
  const Observation run = torch_target().run_script(std::string(kPreamble) + statements, 0);
  const auto* raised = std::get_if<Raised>(&run);
  EXPECT_TRUE(std::holds_alternative<Returned>(run)) << (raised != nullptr ? raised->message : "");
}

// Python that holds where a variable has the buffer's very values, shape, dtype and strides.
std::string holds_buffer(const Buffer& buffer) {
  const Tensor& tensor = *buffer.tensor;
  std::string values;
  for (std::int64_t i = 0; i < tensor.count(); ++i)
    values +=
        python_number(tensor.at(i), is_inexact(tensor.dtype) ? DType::kComplex128 : tensor.dtype) + ", ";
  Strides strides;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.count() > 0) strides.push_back(buffer.layout.strides[axis]);
  }
  return "holds(scope[" + ulpfuzz::quoted(buffer.name) + "], 'torch." + std::string(name_of(tensor.dtype)) +
         "', " + tuple_text(tensor.shape) + ", " + tuple_text(strides) + ", [" + values + "])\n";
}

TEST(Reproducer, EveryBindingsCasesRunAndRebuildTheirInputsExactly) {
  std::string statements = R"(
def holds(x, dtype, shape, strides, values):
    steps = tuple(step for size, step in zip(x.shape, x.stride()) if size > 1 and values)
    found = [repr(complex(v) if x.is_floating_point() else v) for v in x.flatten().tolist()]
    got, wanted = (str(x.dtype), tuple(x.shape), steps, found), (dtype, shape, strides, [*map(repr, values)])
    assert got == wanted, repr((got, wanted))
)";
  for (const Binding& binding : shipped_catalog().bindings()) {
    int ran = 0;
    for (const Trial& trial : trials_of(binding, 4, 100)) {
      if (ran == 2 || !std::holds_alternative<Returned>(run_on_torch(trial.call))) continue;
      const Verdict crash{Fit::kFail, OracleName::kCrash, Symptom::kKilled};
      statements += "scope = run(" + reproducer_of(trial, crash, ++ran == 2) + ")\n";
      for (const Buffer& buffer : trial.call.buffers) {
        if (!buffer.is_written) statements += holds_buffer(buffer);
      }
    }
    EXPECT_GT(ran, 0) << "PyTorch runs no case of " << binding.api;
  }
  expect_runs(statements);
}

TEST(Reproducer, EveryOpsScriptFailsExactlyWhenItsElementIsWrong) {
  std::string statements;
  for (const Binding* binding : first_bindings()) {
    // Its first output is always empty.
    if (binding->op->name == "qr_triangle") continue;
    bool is_covered = false;
    for (const Trial& trial : trials_of(*binding, 20, 100)) {
      const Observation observation = run_on_torch(trial.call);
      const auto* returned = std::get_if<Returned>(&observation);
      if (returned == nullptr || returned->outputs.front().count() == 0) continue;
      const Tensor& output = returned->outputs.front();
      const Number last = output.at(output.count() - 1);
      if (!is_finite(last) || magnitude(last) > 100) continue;
      Verdict verdict;
      verdict.index = unflatten(output.count() - 1, output.shape);
      verdict.observed = verdict.expected = last;
      verdict.error = 1;
      verdict.allowed = both(is_inexact(output.dtype) ? 0.25L : 0);
      statements += "run(" + reproducer_of(trial, verdict, false) + ")\n";
      verdict.expected.re = last.re > 0.5L ? last.re - 1 : last.re + 1;
      statements += "run(" + reproducer_of(trial, verdict, false) + ", must_fail=True)\n";
      is_covered = true;
      break;
    }
    EXPECT_TRUE(is_covered) << binding->api;
  }
  expect_runs(statements);
}

}  // namespace
}  // namespace ulpfuzz
