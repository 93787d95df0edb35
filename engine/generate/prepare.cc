#include "engine/generate/prepare.h"

#include <algorithm>

#include "engine/generate/lowering.h"
#include "engine/generate/near_miss.h"
#include "engine/generate/plan.h"
#include "engine/generate/tiling.h"
#include "engine/generate/transforms.h"

namespace ulpfuzz {
namespace {

// A call with fewer bytes than this makes no demands on a worker's time or memory.
constexpr Extended kMostUsualBytes = 32 << 20;

// Broadcasting and outer products make an output larger than any input.
Extended bytes_of_outputs(const Formula& formula) {
  Extended bytes = 0;
  for (const Output& output : formula.outputs)
    bytes += static_cast<Extended>(element_count(output.shape)) * size_of(output.dtype);
  return bytes;
}

void set_made_bytes(TestCase& test) {
  Extended bytes = bytes_of_outputs(test.formula);
  for (const Input& input : test.drawn.inputs) bytes += static_cast<Extended>(input.tensor->bytes.size());
  if (!test.drawn.tiling && bytes > kMostUsualBytes)
    test.program.made_bytes = 2 * static_cast<std::int64_t>(bytes);
}

// Only the programs of twins and of varied cases depend on the inputs' values.
bool is_blind_to_values(const Case& drawn) {
  return !drawn.twin && !drawn.is_varied() &&
         std::ranges::all_of(drawn.inputs, [](const Input& each) { return each.request != nullptr; });
}

void replace_input(TestCase& test, Input& input, const SharedTensor& tensor) {
  for (Operand& operand : test.program.operands) {
    if (operand.tensor == input.tensor) operand.tensor = tensor;
  }
  test.drawn.choices.data[input.name] = input.tensor = tensor;
}

// Keeps the formula and the program, which are most of what a test case costs to make.
TestCase resampled(const Generator& generator, TestCase test, Random& random) {
  Case& drawn = test.drawn;
  const Choices none;
  Chooser chooser(none, &random);
  // The new recipes overwrite the old in place.
  std::swap(chooser.made().values, drawn.choices.values);
  const Swarm swarm = generator.swarm_for(drawn.elements(), !drawn.derivatives.empty(), random);
  for (Input& input : drawn.inputs)
    replace_input(test, input, std::make_shared<const Tensor>(fill(*input.request, swarm, chooser)));
  std::swap(chooser.made().values, drawn.choices.values);
  test.is_resampled = true;
  return test;
}

}  // namespace

std::optional<TestCase> prepare(Case drawn, const Binding& binding, const Catalog& catalog) {
  std::optional<Formula> formula = formula_if_any(drawn, catalog.dialect(), !drawn.derivatives.empty());
  return prepare(std::move(drawn), std::move(formula), binding, catalog);
}

std::optional<TestCase> prepare(Case drawn, std::optional<Formula> formula, const Binding& binding,
                                const Catalog& catalog) {
  TestCase test{std::move(drawn), {&binding}};
  const Case& made = test.drawn;
  test.bindings.insert(test.bindings.end(), made.followers.begin(), made.followers.end());
  if (!formula || bytes_of_outputs(*formula) > kMostCaseBytes) return std::nullopt;
  test.formula = std::move(*formula);
  std::optional<Program> program =
      lower(made.steps, test.bindings, made.own_inputs(), made.out_layout, test.formula, catalog.dialect());
  if (!program) return std::nullopt;
  test.program = std::move(*program);
  try {
    if (!apply_tiling(test, catalog.dialect())) return std::nullopt;
    if ((made.twin || !made.derivatives.empty()) && !apply_plan(test, catalog)) return std::nullopt;
  } catch (const TooManySteps&) {
    return skip_case();
  }
  if (!apply_near_miss(test)) return std::nullopt;
  set_made_bytes(test);
  test.set_may_be_invalid(made.plan() == Plan::kNearMiss || !test.has_known_form());
  return test;
}

std::optional<TestCase> in_proportion(std::optional<TestCase> test) {
  if (test && bytes_of_outputs(test->formula) >
                  std::max<Extended>(kMostUsualBytes / 2, 64 * static_cast<Extended>(test->drawn.elements())))
    test.reset();
  return test;
}

std::optional<TestCase> draw_case(const Generator& generator, const Binding& binding, Length length,
                                  Random& random, Plan plan) {
  // Some plans fit no case of an op.
  const int tries = plan == Plan::kPlain ? 40 : 5;
  for (int i = 0; i < tries; ++i) {
    std::optional<Case> drawn = generator.fresh(*binding.op, length, random, plan);
    if (!drawn) continue;
    if (auto test = in_proportion(prepare(std::move(*drawn), binding, generator.catalog))) return test;
  }
  return std::nullopt;
}

std::optional<TestCase> replay_case(const Generator& generator, const Binding& binding,
                                    const Choices& choices, Random* random) {
  std::optional<Case> drawn = generator.replay(*binding.op, choices, random);
  std::optional<TestCase> test =
      drawn ? prepare(std::move(*drawn), binding, generator.catalog) : std::nullopt;
  return test && (!test->drawn.tiling || test->program.made_bytes <= generator.large_bytes) ? test
                                                                                            : std::nullopt;
}

std::optional<TestCase> with_new_values(const Generator& generator, const TestCase& test, Random& random) {
  if (is_blind_to_values(test.drawn)) return resampled(generator, test, random);
  Choices choices = test.drawn.choices;
  for (const Input& input : test.drawn.inputs) choices.data.erase(input.name);
  choices.values.erase_if([](const auto& each) { return each.second.role == Choice::Role::kRecipe; });
  return replay_case(generator, test.binding(), choices, &random);
}

std::optional<TestCase> with_period(const Generator& generator, const TestCase& test, std::int64_t period) {
  Choices choices = test.drawn.choices;
  bool has_changed = false;
  for (auto& [name, tensor] : choices.data) {
    if (tensor->count() <= kLongPeriod / 16 || repeats_every(*tensor, period) || is_uniform(*tensor))
      continue;
    tensor = std::make_shared<const Tensor>(repeated(*tensor, period, tensor->shape));
    has_changed = true;
  }
  std::optional<Case> drawn = has_changed ? generator.replay(test.op(), choices) : std::nullopt;
  return drawn ? prepare(std::move(*drawn), test.binding(), generator.catalog) : std::nullopt;
}

TestCase with_inputs(TestCase form, const std::vector<SharedTensor>& tensors) {
  for (std::size_t i = 0; i < tensors.size(); ++i) replace_input(form, form.drawn.inputs[i], tensors[i]);
  return form;
}

std::optional<TestCase> in_other_library(const Generator& generator, const TestCase& test, Random& random) {
  // A chain's and a twin's choices index one library's bindings, so they mean nothing in another library.
  const Case& drawn = test.drawn;
  const Op* op = generator.catalog.find_op(test.op().name);
  if (op == nullptr || !drawn.followers.empty() || drawn.twin.binding != nullptr || drawn.is_varied())
    return std::nullopt;
  const std::optional<Case> there = generator.replay(*op, drawn.choices);
  const auto is_same = [](const Input& a, const Input& b) { return *a.tensor == *b.tensor; };
  if (!there || there->steps.front().arguments != drawn.steps.front().arguments ||
      !std::ranges::equal(there->inputs, drawn.inputs, is_same))
    return std::nullopt;
  std::vector<const Binding*> bindings;
  std::ranges::copy_if(generator.bindings, std::back_inserter(bindings),
                       [&](const Binding* each) { return each->op == op; });
  const std::uint64_t first = random.next() >> 1U;
  for (std::size_t i = 0; i < bindings.size(); ++i) {
    if (auto made = prepare(*there, *bindings[(first + i) % bindings.size()], generator.catalog)) return made;
  }
  return std::nullopt;
}

}  // namespace ulpfuzz
