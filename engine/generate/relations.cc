#include "engine/generate/relations.h"

#include <algorithm>
#include <cmath>

#include "core/spec/degree.h"
#include "engine/generate/laws.h"
#include "engine/generate/lowering.h"
#include "engine/generate/tiling.h"
#include "engine/generate/transforms.h"

namespace ulpfuzz {
namespace {

using Scheme = RelationKind::Scheme;

// This many items cover two vectors of the narrowest dtype and their tail.
constexpr std::int64_t kMostItems = 140;
// Differences of a gradient take five calls for each element.
constexpr std::int64_t kMostDifferenced = 24;

template <class Predicate>
std::vector<Relation> relations_where(Predicate is_wanted) {
  std::vector<Relation> relations;
  for (std::size_t i = 0; i < kRelations.size(); ++i) {
    if (is_wanted(kRelations[i])) relations.push_back(static_cast<Relation>(i));
  }
  return relations;
}

// Draws the position of one of `count` alternatives.
std::int64_t choose_among(Draft& draft, const std::string& name, std::int64_t count) {
  return draft.chooser.choose(name, {0, count - 1}, Choice::Role::kPlan);
}

// The other API must be on the same line of the bindings as an API that the campaign tests.
bool draw_other_api(Draft& draft, const Op& op) {
  std::vector<const Binding*> forms;
  for (const Binding& each : draft.generator.catalog.bindings()) {
    if (each.op == &op && each.form != CallVariant::kOut &&
        std::ranges::count(draft.generator.bindings, each.rule, &Binding::rule) > 0)
      forms.push_back(&each);
  }
  if (!forms.empty()) draft.made.twin.binding = forms[choose_among(draft, "@form", std::ssize(forms))];
  return !forms.empty();
}

// A call that is passed an operand's whole shape does not fit a part of that operand's rows.
bool passes_a_shape(const Expr& call) {
  if (call.form == Expr::Form::kIndex) return false;
  return (call.form == Expr::Form::kCall && call.name == "shape") ||
         std::ranges::any_of(call.children, passes_a_shape);
}

bool draw_rows(Draft& draft, const Op& op) {
  const Choices& choices = draft.chooser.made();
  std::vector<std::string> sizes;
  for (const auto& [name, choice] : choices.values) {
    if (choice.role == Choice::Role::kSize && choice.value > 1) sizes.push_back(name);
  }
  if (sizes.empty() || !op.has_reference()) return false;
  const std::string& size = sizes[choose_among(draft, "@rows", std::ssize(sizes))];
  const std::optional<Tiling> rows = find_tiling(draft.generator, op, choices, size);
  if (!rows) return false;
  Twin& twin = draft.made.twin;
  twin.input_axes = rows->input_axes;
  twin.output_axis = rows->output_axes[rows->main_output];
  for (const Derivative& derivative : draft.made.derivatives) {
    const int input_axis = twin.input_axes[derivative.input];
    const bool is_reverse = derivative.mode == Derivative::Mode::kReverse;
    twin.input_axes.push_back(is_reverse ? twin.output_axis : input_axis);
    if (is_reverse) twin.output_axis = input_axis;
    // The gradient of an input that all rows share is a sum over the rows, and has no rows itself.
    if (twin.output_axis < 0) return false;
  }
  if (kind_of(twin.relation).scheme == Scheme::kCutRows)
    twin.variant = draft.chooser.choose("@at", {1, choices.values.at(size).value - 1}, Choice::Role::kPlan);
  return true;
}

bool can_check_derivative(const Case& made, const std::vector<FillRequest>& requests) {
  if (made.derivatives.size() != 1) return false;
  const Derivative& derivative = made.derivatives.front();
  const Tensor& input = *made.inputs[derivative.input].tensor;
  if (made.twin.relation == Relation::kDifferences && real_dtype(input.dtype) != DType::kFloat64)
    return false;
  if (derivative.mode == Derivative::Mode::kForward) return true;
  // Both ways of checking a gradient move one real element at a time.
  const bool is_real = std::ranges::none_of(
      made.inputs, [](const Input& each) { return kind_of(each.tensor->dtype) == Kind::kComplex; });
  return is_real && !is_hermitian(requests[derivative.input]) && input.count() <= kMostDifferenced;
}

// A library scales a complex number by a complex product, which may change the sign of a zero part.
bool has_complex_negative_zero(const Input& input) {
  const Tensor& tensor = *input.tensor;
  const auto is_negative_zero = [](Extended part) { return part == 0 && std::signbit(part); };
  for (std::int64_t i = 0; kind_of(tensor.dtype) == Kind::kComplex && i < tensor.count(); ++i) {
    if (is_negative_zero(tensor.at(i).re) || is_negative_zero(tensor.at(i).im)) return true;
  }
  return false;
}

// Whether four times these values, and short products of them, stay far inside float32's range.
bool scales_exactly(const Input& input) {
  const Tensor& tensor = *input.tensor;
  if (!is_inexact(tensor.dtype)) return true;
  const std::int64_t distinct =
      is_uniform(tensor) ? std::min<std::int64_t>(tensor.count(), 1) : tensor.count();
  for (std::int64_t i = 0; i < distinct; ++i) {
    const Extended size = magnitude(tensor.at(i));
    if (size != 0 && !(size >= 0x1p-20L && size <= 0x1p20L)) return false;
  }
  return tensor.dtype != DType::kFloat16;
}

SharedBody through_other_api(std::string name, TestCase& test, const Dialect& dialect) {
  const Case& drawn = test.drawn;
  const Binding* binding = drawn.twin.binding;
  const std::optional<Program> other =
      binding == nullptr ? std::nullopt
                         : lower(drawn.steps, {binding}, drawn.own_inputs(), {}, test.formula, dialect);
  if (!other || other->operands.size() > test.program.operands.size()) return nullptr;
  return std::make_shared<const Body>(as_body(std::move(name), *other, test, binding->form, dialect));
}

// Applies to an argument that the description draws as either a number or a tensor.
SharedBody with_tensor_for_scalar(const TestCase& test, Body body) {
  const Case& drawn = test.drawn;
  const std::vector<const Statement*> arguments = test.op().arguments();
  const std::vector<Expr>& passed = test.binding().rule->call.children;
  for (std::size_t i = 0; i < arguments.size() && body.steps.size() == 1; ++i) {
    const Value& value = drawn.steps.front().arguments[i];
    const auto place = std::ranges::find(passed, arguments[i]->name, &Expr::name) - passed.begin();
    if (!value.is_number() || !calls(arguments[i]->value, "tensor") || drawn.inputs.empty() ||
        place >= std::ssize(body.steps.back().arguments))
      continue;
    const DType dtype =
        value.is<double>() ? DType::kFloat64 : (value.is<bool>() ? DType::kBool : DType::kInt64);
    // A number and a 0-d tensor would promote differently.
    if (drawn.inputs.front().tensor->shape.empty() || kind_of(dtype) > kind_of(drawn.dtype())) break;
    body.name = "twin";
    body.steps.back().arguments[place] = {Slot{body.arity}};
    body.steps.insert(body.steps.begin(), {.callee = std::string(kind_of(drawn.twin.relation).function),
                                           .arguments = {{Slot{0}}, plain_argument(value, {}), {dtype}},
                                           .name = arguments[i]->name,
                                           .kind = Step::Kind::kRelation});
    if (Slot& result = std::get<Slot>(body.result.value); result.index >= body.arity) ++result.index;
    return std::make_shared<const Body>(std::move(body));
  }
  return nullptr;
}

bool use_law(TestCase& test, TwinSubject& subject, const Catalog& catalog) {
  const Law& stated = catalog.laws_of(test.op()).at(test.drawn.twin.variant);
  std::optional<LawSides> law = lower_law(test, stated, catalog);
  if (!law) return false;
  const auto side = [&](const char* name, Slot result) {
    return std::make_shared<const Body>(
        as_body(name, law->program, test, CallVariant::kFunction, catalog.dialect(), result));
  };
  subject = {side("f", law->left), law->formula.outputs.front(), side("twin", law->right)};
  test.law = stated.text;
  test.formula = std::move(law->formula);
  test.program.runs += std::ssize(law->program.steps);
  return true;
}

bool holds_floats(const Operand& operand) { return is_inexact(operand.tensor->dtype); }

std::vector<Argument> positions_of(const Program& program, bool (*is_wanted)(const Operand&)) {
  std::vector<Argument> positions;
  for (std::int64_t i = 0; i < std::ssize(program.operands); ++i) {
    if (is_wanted(program.operands[i])) positions.push_back({i});
  }
  return positions;
}

// Each method gives the twin's step the keywords of a scheme, and returns whether the scheme applies.
struct TwinParameters {
  TestCase& test;
  const Output& output;
  Step& step;

  void pass(const char* keyword, Argument argument) const {
    step.keywords.emplace_back(keyword, std::move(argument));
  }

  [[nodiscard]] bool pass_positions(bool (*is_wanted)(const Operand&)) const {
    const std::vector<Argument> positions = positions_of(test.program, is_wanted);
    pass("where", {positions});
    return !positions.empty();
  }

  [[nodiscard]] bool strided_tensors() const {
    return pass_positions(
        [](const Operand& each) { return each.layout != contiguous_layout(each.tensor->shape); });
  }

  [[nodiscard]] bool rows(Scheme scheme) const {
    const Twin& twin = test.drawn.twin;
    const std::vector<Operand>& operands = test.program.operands;
    if (passes_a_shape(test.binding().rule->call)) return false;
    if (twin.input_axes.size() != operands.size() || twin.output_axis < 0 ||
        twin.output_axis >= std::ssize(output.shape) || element_count(output.shape) == 0)
      return false;
    const std::int64_t count = output.shape[twin.output_axis];
    std::vector<Argument> axes;
    for (const std::int64_t axis : twin.input_axes) {
      const Shape& shape = operands[axes.size()].tensor->shape;
      if (axis >= 0 && (axis >= std::ssize(shape) || shape[axis] != count)) return false;
      axes.push_back(axis < 0 ? Argument{} : Argument{axis});
    }
    pass("axes", {std::move(axes)});
    pass("output_axis", {std::int64_t{twin.output_axis}});
    if (scheme == Scheme::kBatchedRows) step.kind = Step::Kind::kVmap;
    if (scheme != Scheme::kBatchedRows) pass("rows", {count});
    if (scheme == Scheme::kCutRows) pass("at", {twin.variant});
    if (scheme == Scheme::kEachRow) test.program.runs += count / 8;
    return twin.variant < count && (scheme != Scheme::kEachRow || count <= kMostItems);
  }

  // Returns whether any operand holds floats.
  [[nodiscard]] bool floats_and_dtype() const {
    if (!output.is_unknown) pass("dtype", {output.dtype});
    return pass_positions(holds_floats);
  }

  [[nodiscard]] bool narrow_floats() const {
    const DType own = real_dtype(output.dtype);
    const bool are_alike = std::ranges::all_of(test.program.operands, [&](const Operand& each) {
      return !holds_floats(each) || real_dtype(each.tensor->dtype) == own;
    });
    // A formula with an integer value would be converted to the wider dtype, and not to this one.
    return is_inexact(own) && own != DType::kFloat64 && are_alike && floats_and_dtype() &&
           test.formula.graph[output.reference ? output.reference : NodeId{0}].kind >= Kind::kReal;
  }

  [[nodiscard]] bool homogeneous() const {
    const Graph& graph = test.formula.graph;
    const std::optional<double> degree = output.reference ? degree_of(graph, output.reference) : std::nullopt;
    if (!degree || std::fabs(*degree) > 2 || !is_inexact(test.drawn.dtype()) || !is_inexact(output.dtype) ||
        output.dtype == DType::kFloat16 || !std::ranges::all_of(test.drawn.inputs, scales_exactly))
      return false;
    pass("where", {positions_of(test.program, holds_floats)});
    pass("factor", {std::pow(4.0, -*degree)});
    return std::ranges::all_of(
        output.accepted, [&](const Accepted& each) { return degree_of(graph, each.reference) == degree; });
  }

  // The twin is the derivative's own step, with another Python function.
  [[nodiscard]] bool derivative() const {
    const Case& drawn = test.drawn;
    if (drawn.derivatives.size() != 1 || drawn.elements() > kLongestShort) return false;
    const std::int64_t count = drawn.inputs[drawn.derivatives.front().input].tensor->count();
    Step own = step.body->steps.front();
    const bool is_gradient = own.kind == Step::Kind::kGradient;
    own.callee = (is_gradient ? "gradient" : "tangent") + step.callee;
    step = std::move(own);
    test.program.runs += is_gradient ? count / 4 : 1;
    return count > 0 && element_count(output.shape) > 0;
  }

  [[nodiscard]] bool of(Scheme scheme) const {
    switch (scheme) {
      case Scheme::kAnyCall:
        return !test.program.operands.empty();
      case Scheme::kStridedTensors:
        return strided_tensors();
      case Scheme::kBatchedRows:
      case Scheme::kEachRow:
      case Scheme::kCutRows:
        return rows(scheme);
      case Scheme::kNarrowFloats:
        return narrow_floats();
      case Scheme::kHomogeneous:
        return homogeneous();
      case Scheme::kModel:
        std::ignore = floats_and_dtype();
        return true;
      case Scheme::kDerivative:
        return derivative();
      default:
        step = call_step(step.body);
        return true;
    }
  }
};

void observe(Program& program, Step step, std::string name) {
  step.name = std::move(name);
  program.results.push_back(static_cast<int>(program.operands.size() + program.steps.size()));
  program.steps.push_back(std::move(step));
  ++program.twin_count;
}

// With no formula to bound the error, the bound is how far the result moves when its inputs are nudged.
void add_spread(TestCase& test, const TwinSubject& subject, const RelationKind& relation) {
  const Output& output = subject.output;
  const bool is_model = relation.scheme == Scheme::kModel;
  const bool is_exact = (!is_inexact(output.dtype) && !output.is_unknown) || test.op().is_random() ||
                        relation.has(RelationKind::kHasNoValues);
  if (!is_model && (output.reference || is_exact)) return;
  Step step =
      transform_step(Step::Kind::kRelation, "sensitivity", is_model ? subject.other : subject.function);
  step.arguments.insert(
      step.arguments.end(),
      {{positions_of(test.program, holds_floats)}, {Named{"nudged"}}, {Named{"largest_gap"}}});
  if (is_model) step.arguments.push_back({Named{"widened"}});
  observe(test.program, std::move(step), "spread");
  test.program.runs *= 2;
}

}  // namespace

std::vector<Relation> relations_for_kernels() {
  std::vector<Relation> relations =
      relations_where([](const RelationKind& each) { return each.place_for_kernels > 0; });
  std::ranges::sort(relations, {}, [](Relation each) { return kind_of(each).place_for_kernels; });
  return relations;
}

Relation draw_relation(const Op& op, const Preconditions& preconditions, Random& random) {
  const RelationKind::Trait trait =
      op.is_opaque() ? RelationKind::kForUndescribed : RelationKind::kForLibraries;
  const std::vector<Relation> relations =
      preconditions.relations.empty()
          ? relations_where([&](const RelationKind& each) { return each.has(trait); })
          : preconditions.relations;
  return relations[random.next() % relations.size()];
}

bool add_twin(Draft& draft, const std::vector<FillRequest>& requests) {
  if (draft.planned(kRelationChoice) == 0) return true;
  Twin& twin = draft.made.twin;
  const Op& op = *draft.made.steps.front().op;
  twin.relation = static_cast<Relation>(choose_among(draft, kRelationChoice, std::ssize(kRelations)));
  const RelationKind& relation = kind_of(twin.relation);
  const Preconditions& preconditions = draft.generator.preconditions;
  if (!preconditions.relations.empty() && std::ranges::count(preconditions.relations, twin.relation) == 0)
    return false;
  if (op.is_random() && !relation.has(RelationKind::kAllowsRandom)) return false;
  if (is_by_rows(twin.relation)) return draw_rows(draft, op);
  switch (relation.scheme) {
    case Scheme::kHomogeneous:
      return std::ranges::none_of(draft.made.inputs, has_complex_negative_zero);
    case Scheme::kOtherApi:
      return draw_other_api(draft, op);
    case Scheme::kLaw: {
      // A law may name an axis or an element of the first tensor.
      const auto& inputs = draft.made.inputs;
      if (!inputs.empty() && (inputs.front().tensor->shape.empty() || inputs.front().tensor->count() == 0))
        return false;
      const auto count = std::ssize(draft.generator.catalog.laws_of(op));
      if (count > 0) twin.variant = choose_among(draft, "@law", count);
      return count > 0;
    }
    case Scheme::kModel:
      twin.binding = preconditions.model;
      return true;
    case Scheme::kDerivative:
      return can_check_derivative(draft.made, requests);
    default:
      return true;
  }
}

bool lower_other_way(TestCase& test, TwinSubject& subject, const Catalog& catalog) {
  const Case& drawn = test.drawn;
  const RelationKind& relation = kind_of(drawn.twin.relation);
  if (relation.has(RelationKind::kExcludesDerivatives) && !drawn.derivatives.empty()) return false;
  if (relation.scheme == Scheme::kLaw) return use_law(test, subject, catalog);
  if (relation.scheme == Scheme::kOtherApi) {
    if (drawn.twin.binding != &test.binding())
      subject.other = through_other_api("twin", test, catalog.dialect());
  } else if (relation.scheme == Scheme::kModel) {
    if (!subject.output.reference) subject.other = through_other_api("model", test, catalog.dialect());
  } else if (relation.scheme == Scheme::kScalarArgument) {
    subject.other = with_tensor_for_scalar(test, *subject.function);
  } else {
    return true;
  }
  return subject.other != nullptr;
}

bool add_twin_steps(TestCase& test, const TwinSubject& subject) {
  const RelationKind& relation = kind_of(test.drawn.twin.relation);
  Program& program = test.program;
  Step twin = transform_step(Step::Kind::kRelation, std::string(relation.function),
                             subject.other ? subject.other : subject.function);
  if (test.drawn.elements() < relation.least_elements ||
      !TwinParameters{test, subject.output, twin}.of(relation.scheme))
    return false;
  if (relation.scheme != Scheme::kLaw) test.formula.twin = subject.output;
  program.runs += 2 + relation.runs;
  observe(program, std::move(twin), "again");
  if (relation.has(RelationKind::kReturnsSpread)) {
    ++program.twin_count;
  } else {
    add_spread(test, subject, relation);
  }
  if (relation.has(RelationKind::kTestsHistory)) {
    std::swap(program.steps[0], program.steps[1]);
    std::swap(program.results[0], program.results[1]);
  }
  return true;
}

}  // namespace ulpfuzz
