#include "engine/generate/laws.h"

#include <algorithm>

#include "core/spec/interpreter.h"
#include "engine/generate/drawer.h"
#include "engine/generate/lowering.h"

namespace ulpfuzz {
namespace {

bool takes(const Op& op, DType dtype, const Dialect& dialect) {
  const Choices simplest;
  Chooser chooser(simplest, nullptr);
  return draw_outline(op, dialect, {dtype}, {}, chooser).has_value();
}

// The op under test is called through the case's own binding, and any other op through its first binding.
const Binding* binding_for(const Op& op, const TestCase& test, const Catalog& catalog) {
  if (&op == &test.op()) return &test.binding();
  const auto found = std::ranges::find(catalog.bindings(), &op, &Binding::op);
  return found == catalog.bindings().end() ? nullptr : &*found;
}

}  // namespace

std::optional<LawSides> lower_law(const TestCase& test, const Law& law, const Catalog& catalog) {
  const Case& drawn = test.drawn;
  const auto is_alike = [&](const Input& each) { return each.tensor->dtype == drawn.dtype(); };
  if (!drawn.derivatives.empty() || !test.formula.outputs.front().reference ||
      test.formula.outputs.front().dtype != drawn.dtype() || !std::ranges::all_of(drawn.inputs, is_alike))
    return std::nullopt;
  Graph graph = test.formula.graph;
  Context context{graph, catalog.dialect()};
  Frame frame = drawn.steps.front().arguments;
  frame.resize(static_cast<std::size_t>(law.frame_size));
  const auto value_of = [&](const Law::Term& term) {
    if (const auto* link = std::get_if<Link>(&term)) return Value{*link};
    const Value value = located(law.where, [&] { return evaluate(std::get<Expr>(term), frame, context); });
    if (value.is<NodeId>() && value.as<NodeId>().index >= std::ssize(drawn.inputs))
      law.where.fail("a law computes only by calling ops; write add(a, b) for a + b");
    return value;
  };
  // Laws are written for tensors, where an op may also take a Python number.
  for (const auto& [name, literal] : drawn.choices.data) {
    if (std::ranges::count(drawn.inputs, name, &Input::name) == 0) return std::nullopt;
  }

  std::vector<Application> steps = drawn.steps;
  std::vector<const Binding*> bindings = test.bindings;
  for (const Law::Step& step : law.steps) {
    bindings.push_back(binding_for(*step.op, test, catalog));
    if (bindings.back() == nullptr || !takes(*step.op, drawn.dtype(), catalog.dialect())) return std::nullopt;
    Application& application = steps.emplace_back(Application{step.op});
    for (const Law::Term& term : step.arguments) application.arguments.push_back(value_of(term));
  }
  LawSides sides{build_formula(steps, drawn.tensors(), catalog.dialect())};
  std::optional<Program> program = lower(steps, bindings, drawn.inputs, {}, sides.formula, catalog.dialect());
  if (!program || test.binding().form > CallVariant::kMethod) return std::nullopt;
  sides.program = std::move(*program);

  const auto side = [&](const Law::Term& term, Slot& slot) {
    const Value value = value_of(term);
    if (value.is<Link>()) {
      slot = slot_of(sides.program, sides.formula, value.as<Link>());
      return sides.formula.step_outputs[value.as<Link>().step].front();
    }
    if (!value.is<NodeId>())
      law.where.fail("each side of a law is a tensor; call an op, or name an argument");
    slot = {value.as<NodeId>().index};
    const Input& input = drawn.inputs[slot.index];
    return Output{input.name, input.tensor->dtype, input.tensor->shape, value.as<NodeId>()};
  };
  const Output left = side(law.left, sides.left);
  const Output right = side(law.right, sides.right);
  if (left.dtype != right.dtype || left.shape != right.shape || !left.reference || !right.reference)
    return std::nullopt;
  sides.formula.outputs = {left};
  sides.formula.twin = right;
  return sides;
}

}  // namespace ulpfuzz
