#include "engine/generate/transforms.h"

#include <algorithm>

#include "engine/generate/relations.h"

namespace ulpfuzz {
namespace {

Slot main_result(const Program& program, const Formula& formula) {
  const std::vector<Output>& outputs = formula.step_outputs.front();
  const std::size_t main = main_output(formula.outputs);
  if (formula.outputs[main].is_unknown || formula.outputs[main].item >= 0)
    return {program.results.front(), formula.outputs[main].item};
  return program.results.size() == outputs.size() ? Slot{program.results[main]}
                                                  : Slot{program.results.front(), static_cast<int>(main)};
}

// The derivative of `inner`, as a function that takes the seed after the arguments of `inner`.
SharedBody derivative_body(const SharedBody& inner, const Derivative& derivative, bool is_nested,
                           const Dialect& dialect) {
  const bool has_nested_form = is_nested && dialect.transforms.has("nested_gradient_of");
  Step step = derivative.mode == Derivative::Mode::kReverse
                  ? transform_step(Step::Kind::kGradient,
                                   has_nested_form ? "nested_gradient_of" : "gradient_of", inner)
                  : transform_step(Step::Kind::kTangent, "tangent_of", inner);
  step.arguments.push_back({Slot{inner->arity}});
  step.keywords.emplace_back("by", Argument{std::int64_t{derivative.input}});
  const int arity = inner->arity + 1;
  return std::make_shared<const Body>(Body{"d" + inner->name, arity, {}, {std::move(step)}, {Slot{arity}}});
}

bool differentiate(TestCase& test, TwinSubject& subject, const Catalog& catalog) {
  const Case& drawn = test.drawn;
  if (drawn.derivatives.empty()) return true;
  if (!test.binding().rule->has_derivatives) return false;
  const bool is_nested = drawn.derivatives.size() > 1 ||
                         kind_of(drawn.twin.relation).scheme == RelationKind::Scheme::kBatchedRows;
  const bool is_unknown = subject.output.is_unknown;
  for (const Derivative& derivative : drawn.derivatives) {
    const Input& seed = drawn.inputs[derivative.seed];
    const bool is_reverse = derivative.mode == Derivative::Mode::kReverse;
    const Tensor& input = *drawn.inputs[derivative.input].tensor;
    if (seed.tensor->shape != (is_reverse ? subject.output.shape : input.shape) ||
        seed.tensor->dtype != (is_reverse ? subject.output.dtype : input.dtype))
      return false;
    test.program.operands.push_back({seed.name, seed.tensor, make_layout(seed.tensor->shape, seed.layout)});
    for (SharedBody* body : {&subject.function, &subject.other}) {
      if (*body) *body = derivative_body(*body, derivative, is_nested, catalog.dialect());
    }
    subject.output = differentiated(test.formula.graph, subject.output, derivative, catalog);
  }
  subject.output.is_unknown = is_unknown;
  // Another target judges a recorded call that has no formula.
  if (test.origin == Origin::kRecorded && is_unknown) return true;
  return bool(subject.output.reference) != replaces_formula(drawn.twin.relation);
}

bool library_can_run(const Program& program, const Dialect& dialect) {
  const auto is_available = [&](const Step& step) {
    return !step.is_transform() || dialect.transforms.has(step.callee);
  };
  return std::ranges::all_of(program.steps, is_available) &&
         std::ranges::all_of(bodies_of(program), [&](const Body* body) {
           return std::ranges::all_of(body->steps, is_available) &&
                  (body->copies.empty() || !dialect.copy_method.empty());
         });
}

}  // namespace

Body as_body(std::string name, const Program& program, const TestCase& test, CallVariant variant,
             const Dialect& dialect, std::optional<Slot> result) {
  Body body{std::move(name),
            static_cast<int>(program.operands.size()),
            program.state,
            program.steps,
            {result ? *result : main_result(program, test.formula)}};
  for (int i = 0; i < body.arity && variant != CallVariant::kOut; ++i) {
    if (program.operands[i].is_written) body.copies.push_back({dialect.copy_method, true, {{Slot{i}}}});
  }
  return body;
}

Step transform_step(Step::Kind kind, std::string function, SharedBody body) {
  const int arity = body->arity;
  return {.callee = std::move(function),
          .arguments = {Argument{first_slots(arity)}},
          .kind = kind,
          .body = std::move(body)};
}

bool apply_plan(TestCase& test, const Catalog& catalog) {
  const Case& drawn = test.drawn;
  const Dialect& dialect = catalog.dialect();
  const RelationKind& relation = kind_of(drawn.twin.relation);
  TwinSubject subject{.output = test.formula.outputs[main_output(test.formula.outputs)]};
  const bool has_out = test.binding().form == CallVariant::kOut;
  const bool allows_out = drawn.derivatives.empty() && relation.has(RelationKind::kAllowsOut);
  if (drawn.steps.size() > 1 || test.variation || subject.output.is_arbitrary || (has_out && !allows_out))
    return false;
  Program& program = test.program;
  subject.function = std::make_shared<const Body>(as_body("f", program, test, test.binding().form, dialect));
  if (!lower_other_way(test, subject, catalog) || !differentiate(test, subject, catalog)) return false;

  program.state = {};
  program.steps = {call_step(subject.function)};
  program.steps.front().name = "result";
  program.results = {static_cast<int>(program.operands.size())};
  if (drawn.twin && !add_twin_steps(test, subject)) return false;
  program.runs *= 1 + 4 * std::ssize(drawn.derivatives);
  for (Operand& operand : program.operands) {
    operand.is_written = operand.is_written && has_out;
    if (dialect.transforms.is_hidden_by(operand.name)) operand.name += '_';
  }
  test.formula.outputs = {subject.output};
  test.formula.checks.clear();
  return library_can_run(program, dialect);
}

}  // namespace ulpfuzz
