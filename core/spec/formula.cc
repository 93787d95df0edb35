#include "core/spec/formula.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <utility>

#include "core/spec/interpreter.h"

namespace ulpfuzz {
namespace {

using Form = Statement::Form;
using DTypes = SmallVector<DType, 8>;

// Which lines of an op to build. Each level includes the previous one.
enum class Lines : std::uint8_t { kOutputs, kAccepted, kAcceptedDerivatives };

Lines lines_with(Form form) {
  if (form == Form::kAcceptedDerivative) return Lines::kAcceptedDerivatives;
  return form == Form::kAccepted ? Lines::kAccepted : Lines::kOutputs;
}

Lines all_lines(bool for_derivatives) {
  return for_derivatives ? Lines::kAcceptedDerivatives : Lines::kAccepted;
}

class StepBuilder {
 public:
  // Takes the op's arguments from `formula.arguments.back()`, and adds nodes to the graph of `context`.
  StepBuilder(Formula& formula, const Op& op, Context context)
      : formula_(formula),
        graph_(context.graph),
        op_(op),
        context_(std::move(context)),
        frame_(op.frame_size) {}

  void build(Lines lines) {
    const int first = graph_.size();
    auto argument = formula_.arguments.back().begin();
    for (const Statement& statement : op_.body) {
      if (statement.form == Form::kArg) {
        frame_[statement.slot] = *argument++;
      } else if (statement.form != Form::kDraw && lines_with(statement.form) <= lines) {
        located(statement.where, [&] { run(statement); });
      }
    }
    graph_.set_precision(first, precision());
  }

 private:
  Value value_of(const Expr& expr) { return evaluate(expr, frame_, context_); }

  [[nodiscard]] DTypes argument_dtypes() const {
    DTypes dtypes;
    for (const Value& argument : formula_.arguments.back()) {
      if (!argument.is<NodeId>()) continue;
      if (const std::optional<DType> dtype = graph_[argument.as<NodeId>()].dtype) dtypes.push_back(*dtype);
    }
    return dtypes;
  }

  // The first float output's dtype or, for an op such as a comparison, the widest float argument's.
  [[nodiscard]] DType precision() const {
    for (const Output& output : formula_.outputs) {
      if (is_inexact(output.dtype)) return output.dtype;
    }
    const auto is_double = [](DType dtype) { return real_dtype(dtype) == DType::kFloat64; };
    return std::ranges::any_of(argument_dtypes(), is_double) ? DType::kFloat64 : DType::kFloat32;
  }

  void run(const Statement& statement) {
    if (statement.form == Form::kOut || statement.form == Form::kOutShape) return add_output(statement);
    if (statement.form == Form::kOutUnknown) return add_unknown(statement);
    if (statement.form == Form::kDistribution) return add_distribution(statement);
    if (statement.form == Form::kAccepted || statement.form == Form::kAcceptedDerivative)
      return add_accepted(statement);
    if (statement.form == Form::kCheck) return add_check(statement);
    frame_[statement.slot] = value_of(statement.value);
  }

  DType output_dtype(const Statement& statement) {
    if (statement.extra) return value_of(*statement.extra).as<DType>();
    const DTypes dtypes = argument_dtypes();
    if (dtypes.empty())
      throw SpecError("no tensor argument gives the output a dtype; write 'out y: DTYPE = ...'");
    return dtypes.front();
  }

  [[nodiscard]] NodeId from_inputs(NodeId reference) const {
    if (formula_.outputs.empty()) return reference;
    const std::vector<bool> needed = graph_.needed_by({reference});
    for (const Output& output : formula_.outputs) {
      if (needed[output.observed.index])
        throw SpecError(
            fmt::format("'{}' has no formula to build on; use it only in a 'check'", output.name));
    }
    return reference;
  }

  // The rounding to a quantized output is part of its formula.
  NodeId stored(NodeId value, DType dtype) {
    if (!is_quantized(dtype) || graph_[value].dtype == dtype) return value;
    return graph_.apply(Primitive::kCast, {{value}, {dtype}});
  }

  void add_output(const Statement& statement) {
    Output output{statement.name, output_dtype(statement)};
    if (statement.form == Form::kOut) {
      output.reference = stored(from_inputs(graph_.lift(value_of(statement.value))), output.dtype);
      output.shape = graph_[output.reference].shape;
      if (statement.text == "item") output.item = 0;
      if (graph_[output.reference].kind == Kind::kComplex && kind_of(output.dtype) != Kind::kComplex) {
        throw SpecError(fmt::format("the formula is complex but the output is {}; write 'out y: DTYPE = ...'",
                                    name_of(output.dtype)));
      }
    } else {
      output.shape = value_of(statement.value).integers();
    }
    const int position = static_cast<int>(formula_.outputs.size());
    output.observed = graph_.source(Primitive::kObserved, position, output.dtype, output.shape);
    frame_[statement.slot] = {output.reference ? output.reference : output.observed};
    output_at_slot_[statement.slot] = position;
    formula_.outputs.push_back(std::move(output));
  }

  void add_unknown(const Statement& statement) {
    const DTypes dtypes = argument_dtypes();
    const Value item = value_of(statement.value);
    Output& output = formula_.outputs.emplace_back(
        Output{statement.name, dtypes.empty() ? context_.dialect.default_float : dtypes.front()});
    output.item =
        item.is_none() ? -1 : static_cast<int>(std::clamp<std::int64_t>(item.integer(), 0, kLongestList));
    output.is_arbitrary = statement.text == "arbitrary";
    output.is_unknown = true;
  }

  NodeId shaped(const Value& value, const Shape& shape) {
    return graph_.apply(Primitive::kBroadcast, {value, list_of(shape)});
  }

  void add_accepted(const Statement& statement) {
    Output& output = formula_.outputs[output_at_slot_.at(statement.slot)];
    const NodeId reference =
        stored(from_inputs(shaped(value_of(statement.value), output.shape)), output.dtype);
    if (reference != output.reference) output.accepted.push_back({reference, statement.text});
  }

  void add_distribution(const Statement& statement) {
    Frame frame = frame_;
    frame[statement.slot] = {graph_.source(Primitive::kObserved, 0, DType::kFloat64, {kCdfPoints})};
    formula_.outputs[output_at_slot_.at(statement.slot)].cdf =
        shaped(evaluate(statement.value, frame, context_), {kCdfPoints});
  }

  // In a check, an output's name stands for the library's answer.
  void add_check(const Statement& statement) {
    Frame frame = frame_;
    for (const auto& [slot, position] : output_at_slot_) frame[slot] = {formula_.outputs[position].observed};
    const Value left = evaluate(statement.value, frame, context_);
    const Value right = evaluate(statement.extra.value(), frame, context_);
    const Shape shape = graph_[graph_.apply(Primitive::kEqual, {left, right})].shape;
    formula_.checks.push_back({shaped(left, shape), shaped(right, shape), statement.text});
  }

  Formula& formula_;
  Graph& graph_;
  const Op& op_;
  Context context_;
  Frame frame_;
  std::map<int, int> output_at_slot_;
};

bool has_double_input(const Graph& graph) {
  for (int i = 0; i < graph.size() && graph[{i}].primitive == Primitive::kInput; ++i) {
    if (real_dtype(graph[{i}].dtype.value_or(DType::kBool)) == DType::kFloat64) return true;
  }
  return false;
}

NodeId any_accepted(Graph& graph, const Output& output) {
  NodeId value = output.reference;
  for (const Accepted& accepted : output.accepted)
    value = graph.apply(Primitive::kEither, {{value}, {accepted.reference}});
  return value;
}

// The bound of a later step must allow for this step's accepted formulas.
NodeId handed_on(Graph& graph, const Output& linked) {
  const int first = graph.size();
  const NodeId value = graph.apply(Primitive::kHandedOn, {{any_accepted(graph, linked)}, {linked.dtype}});
  if (is_inexact(linked.dtype)) graph.set_precision(first, linked.dtype);
  return value;
}

}  // namespace

NodeId formula_of_op(const Op& op, const Value::List& arguments, std::int64_t which, bool is_loose,
                     Context& context) {
  if (arguments.size() != op.arguments().size())
    throw SpecError(fmt::format("'{}' has {} arguments; list them all", op.name, op.arguments().size()));
  Formula inner;
  inner.arguments = {arguments};
  const int first = context.graph.size();
  StepBuilder(inner, op, {context.graph, context.dialect, {}, context.depth + 1}).build(all_lines(is_loose));
  if (which < 0 || which >= std::ssize(inner.outputs) || !inner.outputs[which].reference)
    throw SpecError(fmt::format("'{}' has no output {} with a formula; name one that has", op.name, which));
  Output& output = inner.outputs[which];
  // Otherwise the outer op would hold a float32 step to its own float64 precision.
  if (has_double_input(context.graph) && is_inexact(output.dtype) &&
      real_dtype(output.dtype) != DType::kFloat64)
    context.graph.set_precision(first, DType::kFloat32, true);
  // The derivative of `either` is its first operand's.
  if (is_loose && !output.accepted.empty()) std::swap(output.reference, output.accepted.back().reference);
  return any_accepted(context.graph, output);
}

Formula bare_formula(const Application& step, Graph sources, const Dialect& dialect) {
  Formula formula{std::move(sources)};
  formula.arguments = {step.arguments};
  StepBuilder(formula, *step.op, {formula.graph, dialect}).build(Lines::kOutputs);
  return formula;
}

Formula build_formula(const std::vector<Application>& steps, const std::vector<SharedTensor>& tensors,
                      const Dialect& dialect, bool for_derivatives) {
  Formula formula;
  for (const SharedTensor& tensor : tensors) {
    formula.graph.source(Primitive::kInput, formula.graph.size(), tensor->dtype, tensor->shape);
  }
  for (const Application& step : steps) {
    formula.outputs.clear();
    formula.checks.clear();
    for (Value& argument : formula.arguments.emplace_back(step.arguments)) {
      if (!argument.is<Link>()) continue;
      const Output& linked = formula.step_outputs.at(argument.as<Link>().step).at(argument.as<Link>().output);
      if (!linked.reference)
        step.op->where.fail(
            fmt::format("'{}' has no formula, so no step can use it; give it one", linked.name));
      argument = {handed_on(formula.graph, linked)};
    }
    StepBuilder(formula, *step.op, {formula.graph, dialect}).build(all_lines(for_derivatives));
    formula.step_outputs.push_back(formula.outputs);
  }
  return formula;
}

std::size_t main_output(const std::vector<Output>& outputs) {
  const auto found = std::ranges::find_if(outputs, [](const Output& each) { return bool(each.reference); });
  return found == outputs.end() ? 0 : found - outputs.begin();
}

}  // namespace ulpfuzz
