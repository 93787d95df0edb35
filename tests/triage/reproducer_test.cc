// Reproducers of drawn cases, run on PyTorch.
#include "engine/triage/reproducer.h"

#include <gtest/gtest.h>

#include "core/program/text.h"
#include "engine/generate/plan.h"
#include "tests/generate/shipped_cases.h"
#include "tests/oracles/python.h"

namespace ulpfuzz {
namespace {

// One process runs all the scripts, since a process for each would take minutes.
constexpr std::string_view kPreamble = R"(
def run(source, must_fail=False):
    scope = {"__source__": source}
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

std::string reproducer_of(const TestCase& test, const Verdict& verdict, bool has_guards) {
  return ulpfuzz::quoted(
      write_reproducer({}, test, verdict, torch_target().info(), shipped_catalog().dialect(), has_guards)
          .source);
}

void expect_runs(const std::string& statements) {
  const Observation run = torch_target().run_script(std::string(kPreamble) + statements, 0);
  const auto* raised = std::get_if<Raised>(&run);
  EXPECT_TRUE(std::holds_alternative<Returned>(run)) << (raised != nullptr ? raised->message : "");
}

// Python that holds where a variable has the operand's exact values, shape, dtype and strides.
std::string holds_operand(const Operand& operand) {
  const Tensor& tensor = *operand.tensor;
  std::string values;
  for (std::int64_t i = 0; i < tensor.count(); ++i)
    values +=
        python_number(tensor.at(i), is_inexact(tensor.dtype) ? DType::kComplex128 : tensor.dtype) + ", ";
  Strides strides;
  for (std::size_t axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > 1 && tensor.count() > 0) strides.push_back(operand.layout.strides[axis]);
  }
  return "holds(scope[" + ulpfuzz::quoted(operand.name) + "], 'torch." + std::string(name_of(tensor.dtype)) +
         "', " + tuple_text(tensor.shape) + ", " + tuple_text(strides) + ", [" + values + "])\n";
}

TEST(Reproducer, EveryBindingsCasesRunAndRebuildTheirInputsExactly) {
  std::string statements = R"(
def holds(x, dtype, shape, strides, values):
    steps = tuple(step for size, step in zip(x.shape, x.stride()) if size > 1 and values)
    found = [repr(complex(v) if x.is_floating_point() else v) for v in x.flatten().tolist()]
    got, wanted = (str(x.dtype), tuple(x.shape), steps, found), (dtype, shape, strides, [*map(repr, values)])
    assert got == wanted, repr((scope["__source__"][:60], got, wanted))
)";
  for (const Binding& binding : shipped_catalog().bindings()) {
    if (is_bulky(*binding.op)) continue;
    int ran = 0;
    for (const TestCase& test : tests_of(binding, 4, 100)) {
      if (ran == 2 || !std::holds_alternative<Returned>(run_on_torch(test.program))) continue;
      const Verdict crash{Outcome::kFail, OracleName::kCrash, Symptom::kKilled};
      statements += "scope = run(" + reproducer_of(test, crash, ++ran == 2) + ")\n";
      for (const Operand& operand : test.program.operands) {
        if (!operand.is_written) statements += holds_operand(operand);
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
    for (const TestCase& test : tests_of(*binding, 20, 100)) {
      const Observation observation = run_on_torch(test.program);
      const auto* returned = std::get_if<Returned>(&observation);
      if (returned == nullptr || returned->outputs.front().count() == 0) continue;
      const Tensor& output = returned->outputs.front();
      const Number last = output.at(output.count() - 1);
      if (!is_finite(last) || magnitude(last) > 2000) continue;
      Verdict verdict;
      verdict.index = unflatten(output.count() - 1, output.shape);
      verdict.observed = verdict.expected = last;
      verdict.error = 1;
      verdict.allowed = both(is_inexact(output.dtype) ? 0.25L : 0);
      statements += "run(" + reproducer_of(test, verdict, false) + ")\n";
      verdict.expected.re = last.re > 0.5L ? last.re - 1 : last.re + 1;
      statements += "run(" + reproducer_of(test, verdict, false) + ", must_fail=True)\n";
      is_covered = true;
      break;
    }
    EXPECT_TRUE(is_covered) << binding->api;
  }
  expect_runs(statements);
}

SharedTensor floats_of(const std::vector<Extended>& values) {
  Tensor tensor = filled(DType::kFloat32, {std::ssize(values)}, {});
  for (std::int64_t i = 0; i < tensor.count(); ++i) tensor.set(i, {values[i]});
  return std::make_shared<const Tensor>(std::move(tensor));
}

// `odd` views every other element of `x`. The steps write through `odd`, then through a view that they make.
TestCase writes_through_views() {
  TestCase test = tests_of(shipped_binding("torch.abs"), 1, 4).front();
  test.program = {
      .operands = {{"x", floats_of({1, 2, 3, 4, 5}), {{1}, 0}, true, 7},
                   {"odd", floats_of({2, 4, 6}), {{2}, 1}, true, 7},
                   {"y", floats_of({10, 20, 30}), {{1}, 0}}},
      .steps = {{.callee = "add_",
                 .is_method = true,
                 .arguments = {{Slot{1}}, {Slot{2}}},
                 .kind = Step::Kind::kWrite},
                {"narrow", true, {{Slot{0}}, {std::int64_t{0}}, {std::int64_t{2}}, {std::int64_t{2}}}},
                {.callee = "neg_", .is_method = true, .arguments = {{Slot{4}}}, .kind = Step::Kind::kWrite}},
      .results = {0, 1}};
  return test;
}

TEST(Reproducer, VariedHeapsPassASoundCallAndShowASmallOverrun) {
  const TestCase test = tests_of(shipped_binding("torch.abs"), 1, 4).front();
  const std::string sound =
      write_reproducer({}, test, {Outcome::kFail, OracleName::kCrash, Symptom::kKilled},
                       torch_target().info(), shipped_catalog().dialect(), false, Heap::kVaried)
          .source;
  const auto ending_of = [](const std::string& source) {
    Observation ending = torch_target().run_script(source, 0);
    torch_target().refresh();
    return ending;
  };
  EXPECT_TRUE(std::holds_alternative<Returned>(ending_of(sound + "assert _ > 0\n")));
  // The write skips the next block's header, so the allocator's own checks do not see it.
  EXPECT_TRUE(std::holds_alternative<Crashed>(
      ending_of(sound + "    import ctypes\n"
                        "    block = ctypes.create_string_buffer(1000)\n"
                        "    ctypes.memset(ctypes.addressof(block) + 1040, 9, 1)\n")));
}

TEST(Reproducer, CompilersOwnExceptionReproducesItsFinding) {
  const std::string start = "BackendCompilerFailed: backend='inductor' raised:\n";
  const Verdict verdict{.symptom = Symptom::kAssert, .evidence = Raised{start + "n=copy_", true}};
  EXPECT_TRUE(reproduces(Raised{start + "n=copy__1"}, verdict));
  EXPECT_FALSE(reproduces(Raised{"NameError: name 'run' is not defined"}, verdict));
}

TEST(SharedStorage, WritesThroughOneViewShowInTheOthers) {
  const TestCase test = writes_through_views();
  // A body must keep the writes, although nothing reads their results.
  for (const Program& program : {test.program, compiled(test.program, "")}) {
    const Observation ending = run_on_torch(program);
    ASSERT_TRUE(std::holds_alternative<Returned>(ending)) << ending_text(ending);
    const auto& returned = std::get<Returned>(ending);
    EXPECT_EQ(returned.outputs, (std::vector{*floats_of({1, 12, -3, -24, 5}), *floats_of({12, -24, 36})}));
    EXPECT_TRUE(returned.damage.empty());
  }
  for (const bool has_guards : {false, true}) {
    expect_runs(
        "scope = run(" +
        reproducer_of(test, {Outcome::kFail, OracleName::kCrash, Symptom::kKilled}, has_guards) +
        ")\nassert scope['x'].tolist() == [1, 12, -3, -24, 5] and scope['odd'].tolist() == [12, -24, 36]\n");
  }
}

TEST(SharedStorage, OnlyElementsOfWrittenViewsMayChange) {
  TestCase test = writes_through_views();
  test.program.operands[0].is_written = false;
  const std::vector<Damage> damage = std::get<Returned>(run_on_torch(test.program)).damage;
  // Element 1 changes too, but `odd` holds it.
  ASSERT_EQ(damage.size(), 1U);
  EXPECT_EQ(damage[0].operand, 0);
  EXPECT_EQ(damage[0].position, 2);
  EXPECT_TRUE(damage[0].is_inside_tensor);
  const Verdict verdict{Outcome::kFail, OracleName::kMemory, Symptom::kKilled, BadWrite{"x"}, 0, {2}};
  expect_runs("run(" + reproducer_of(test, verdict, false) + ", must_fail=True)\n");
}

TEST(Reproducer, EveryTransformsScriptRunsWithOnlyTheLibrary) {
  const Generator generator{shipped_catalog()};
  Random random(1);
  std::set<std::string> seen;
  std::string statements;
  for (int i = 0; i < 1500; ++i) {
    const Binding& binding = shipped_binding(random.one_of({"torch.mul", "torch.clamp", "torch.linalg.qr"}));
    const std::optional<TestCase> test = draw_case(generator, binding, Length::kShort, random,
                                                   i % 2 == 0 ? Plan::kRelation : Plan::kDerivative);
    if (!test) continue;
    std::string transforms;
    for (const Step& step : test->program.steps) transforms += step.callee + ' ';
    for (const Body* body : bodies_of(test->program)) transforms += body->steps.front().callee + ' ';
    if (seen.contains(transforms) || !std::holds_alternative<Returned>(run_on_torch(test->program))) continue;
    seen.insert(transforms);
    statements +=
        "run(" + reproducer_of(*test, {Outcome::kFail, OracleName::kCrash, Symptom::kKilled}, false) + ")\n";
  }
  for (const char* function :
       {"gradient_of", "tangent_of", "in_pieces", "under_vmap", "in_wider_dtype", "on_poisoned_heap"})
    EXPECT_NE(statements.find(std::string("def ") + function + "(f, arguments"), std::string::npos)
        << function;
  EXPECT_EQ(statements.find("_transforms"), std::string::npos);
  expect_runs(statements);
}

TEST(Reproducer, CopiesOnlyTheFunctionsThatItNeeds) {
  EXPECT_EQ(
      shipped_catalog().dialect().transforms.source_for("y = tangent_of(f, (x,), x.nudged, by=0)  # widened"),
      R"(def tangent_of(f, arguments, seed, by):
    return torch.func.jvp(as_function_of(f, arguments, by), (arguments[by],), (seed,))[1]

def as_function_of(f, arguments, position):
    return lambda x: f(*arguments[:position], x, *arguments[position + 1 :])

)");
}

}  // namespace
}  // namespace ulpfuzz
