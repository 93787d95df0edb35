#include "core/spec/builtins.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

namespace ulpfuzz {
namespace {

using Arguments = const Value::List&;
using Body = std::function<Value(Context&, Arguments)>;

Function fixed(std::string name, std::vector<std::string> parameters, Body body) {
  const std::size_t required = parameters.size();
  return {std::move(name), std::move(parameters), required, false, std::move(body)};
}

Function constant(std::string name, Value value) {
  return {.name = std::move(name), .constant = std::move(value)};
}

Value without_reduced_axes(Graph& graph, NodeId reduced) {
  Shape shape;
  const Integers& axes = graph[reduced].attributes[0];
  for (std::size_t axis = 0; axis < graph[reduced].shape.size(); ++axis) {
    if (std::ranges::find(axes, static_cast<std::int64_t>(axis)) == axes.end())
      shape.push_back(graph[reduced].shape[axis]);
  }
  return {graph.apply(Primitive::kReshape, {{reduced}, list_of(shape)})};
}

Function primitive_function(const PrimitiveSignature& signature) {
  const Primitive primitive = signature.primitive;
  std::vector<std::string> parameters(signature.operands.begin(), signature.operands.end());
  for (const Attribute& attribute : signature.attributes) parameters.emplace_back(attribute.name);
  Function function =
      fixed(std::string(signature.name), parameters, [primitive](Context& context, Arguments arguments) {
        if (context.draw)
          throw SpecError(
              "'draw' and 'arg' cannot compute with tensors or floats; do that in 'let' or 'out'");
        const NodeId node = context.graph.apply(primitive, arguments);
        const bool keeps =
            !is_reduction(primitive) || (!arguments.back().is_none() && arguments.back().as<bool>());
        return keeps ? Value{node} : without_reduced_axes(context.graph, node);
      });
  if (is_reduction(primitive)) function.parameters.emplace_back("keep");
  return function;
}

Value draw(Context& context, Draw what, Arguments arguments) {
  if (!context.draw) throw SpecError("a formula makes no choices; move this to a 'draw' or 'arg' line");
  return context.draw(what, arguments);
}

Function drawing(Draw what, std::string name, std::vector<std::string> parameters, std::size_t required,
                 bool is_variadic = false) {
  return {std::move(name), std::move(parameters), required, is_variadic,
          [what](Context& context, Arguments arguments) { return draw(context, what, arguments); }};
}

PromotionOperand typed(const Context& context, const Value& value) {
  if (value.is<DType>()) return {value.as<DType>(), Strength::kTensor};
  if (value.is<bool>()) return {DType::kBool, Strength::kPythonScalar};
  if (value.is<std::int64_t>()) return {DType::kInt64, Strength::kPythonScalar};
  if (value.is<double>()) return {context.dialect.default_float, Strength::kPythonScalar};
  const Node& node = context.graph[value.as<NodeId>()];
  if (!node.dtype) throw SpecError("an intermediate has no dtype; ask for the dtype of an argument");
  return {*node.dtype,
          node.shape.empty() && context.dialect.is_zero_dim_weak ? Strength::kZeroDim : Strength::kTensor};
}

// Given a tensor, `shape` and `dtype` return its shape and dtype. Otherwise they draw one.
Value shape_or_draw(Context& context, Arguments arguments) {
  if (arguments[0].is<NodeId>()) return list_of(context.graph[arguments[0].as<NodeId>()].shape);
  return arguments[0].is_number() && !context.draw ? list_of({}) : draw(context, Draw::kShape, arguments);
}

Value dtype_or_draw(Context& context, Arguments arguments) {
  if (arguments[0].is<NodeId>() || arguments[0].is_number()) return {typed(context, arguments[0]).dtype};
  return draw(context, Draw::kDType, arguments);
}

Function dtype_function(std::string name, DType (*map)(const Dialect&, DType)) {
  return fixed(std::move(name), {"dtype"}, [map](Context& context, Arguments arguments) {
    return Value{map(context.dialect, typed(context, arguments[0]).dtype)};
  });
}

Function format_function(std::string name, Value (*read)(const Format&)) {
  return fixed(std::move(name), {"dtype"}, [read](Context& context, Arguments arguments) {
    return read(format_of(typed(context, arguments[0]).dtype));
  });
}

// A draw leaves out the dtypes that its library lacks. Few ops take the rarer integers, so those name them.
Value integer_dtypes() {
  Value::List dtypes;
  for (const DType dtype : standard_dtypes()) {
    if (kind_of(dtype) == Kind::kInteger) dtypes.push_back({dtype});
  }
  return {std::move(dtypes)};
}

Value find(Context& /*context*/, Arguments arguments) {
  Value::List made;
  const Value::List& items = arguments[0].items(made);
  const auto found = std::ranges::find(items, arguments[1]);
  if (found == items.end())
    throw SpecError(fmt::format("{} is not in the list; test with 'in' first", value_text(arguments[1])));
  return {static_cast<std::int64_t>(found - items.begin())};
}

Value split(Context& /*context*/, Arguments arguments) {
  std::string_view rest = arguments[0].as<std::string>();
  const auto& separator = arguments[1].as<std::string>();
  if (separator.empty()) throw SpecError("split needs a separator; pass one");
  Value::List parts;
  for (std::size_t end = 0; (end = rest.find(separator)) != std::string_view::npos;) {
    parts.push_back({std::string(rest.substr(0, end))});
    rest.remove_prefix(end + separator.size());
  }
  parts.push_back({std::string(rest)});
  return {std::move(parts)};
}

// Computes in double precision, because libraries count the elements of a range that way.
Value steps_to(Context& /*context*/, Arguments arguments) {
  const auto number = [&](std::size_t i) { return static_cast<double>(arguments[i].number()); };
  const double steps = std::ceil((number(1) - number(0)) / number(2));
  if (!(steps < Range::kOpen)) throw SpecError("the range has too many steps; narrow it");
  return {static_cast<std::int64_t>(std::max(steps, 0.0))};
}

Value between(Context& /*context*/, Arguments arguments) {
  return {Constraint{Constraint::Rule::kBetween, static_cast<double>(arguments[0].number()),
                     static_cast<double>(arguments[1].number())}};
}

Value usually(Context& /*context*/, Arguments arguments) {
  Constraint preference = arguments[0].as<Constraint>();
  preference.is_preference = true;
  return {preference};
}

Value is_complex(Context& context, Arguments arguments) {
  return {arguments[0].is<NodeId>() && context.graph[arguments[0].as<NodeId>()].kind == Kind::kComplex};
}

// Copies every step that `formula` depends on. `add` puts a step in the graph and names its result.
// The copy is the formula as libraries compute it in a half-precision dtype, for `accepted` lines. For any
// other dtype, the formula is returned unchanged.
template <class Add>
NodeId copy_steps(Graph& graph, NodeId formula, DType dtype, Add add) {
  if (!is_narrow(dtype)) return formula;
  const std::vector<bool> needed = graph.needed_by({formula});
  std::vector<NodeId> copies(needed.size());
  for (int i = 0; i <= formula.index; ++i) {
    if (!needed[i]) continue;
    Node node = graph[{i}];
    for (NodeId& operand : node.operands) operand = copies[operand.index];
    const bool is_given = node.primitive == Primitive::kInput || node.primitive == Primitive::kObserved;
    copies[i] = is_given ? NodeId{i} : add(std::move(node));
  }
  return copies[formula.index];
}

// Each step is computed in the accumulator and then stored as `dtype`, as a chain of kernels does.
NodeId stepwise(Graph& graph, NodeId formula, DType dtype) {
  return copy_steps(graph, formula, dtype, [&](Node node) {
    const bool rounds =
        node.kind == Kind::kReal && primitive_signature(node.primitive).group != Group::kMovement;
    const NodeId step = graph.add(std::move(node));
    return rounds ? graph.apply(Primitive::kStoredAs, {{step}, {dtype}}) : step;
  });
}

// Each step is computed with `dtype` itself as the accumulator.
NodeId narrow(Graph& graph, NodeId formula, DType dtype) {
  return copy_steps(graph, formula, dtype, [&](Node node) {
    node.precision = dtype;
    node.is_narrow = true;
    return graph.add(std::move(node));
  });
}

Function lowering(std::string name, NodeId (*lower)(Graph&, NodeId, DType)) {
  return fixed(std::move(name), {"formula", "dtype"}, [lower](Context& context, Arguments arguments) {
    return Value{lower(context.graph, arguments[0].as<NodeId>(), arguments[1].as<DType>())};
  });
}

Function part_of(std::string name, Routine routine) {
  return fixed(std::move(name), {"products"}, [routine](Context& context, Arguments arguments) {
    Graph& graph = context.graph;
    NodeId sum = arguments[0].as<NodeId>();
    while (graph[sum].primitive == Primitive::kReshape) sum = graph[sum].operands.front();
    if (graph[sum].primitive != Primitive::kDot && graph[sum].primitive != Primitive::kDotOnto)
      throw SpecError("this is no sum of products; give the result of dot, dot_onto or matmul");
    graph.set_routine(sum, routine);
    return arguments[0];
  });
}

std::vector<Function> make_builtins() {
  using Rule = Constraint::Rule;
  std::vector<Function> table = {
      {"shape", {"rank", "size"}, 0, false, shape_or_draw},
      {"dtype", {"choices"}, 1, true, dtype_or_draw},
      drawing(Draw::kSize, "size", {"range"}, 0),
      drawing(Draw::kInt, "int", {"range"}, 1),
      drawing(Draw::kFlag, "flag", {}, 0),
      drawing(Draw::kOneOf, "one_of", {"simplest"}, 1, true),
      drawing(Draw::kAxis, "axis", {"shape"}, 1),
      drawing(Draw::kAxes, "axes", {"shape"}, 1),
      drawing(Draw::kBroadcastable, "broadcastable", {"shape"}, 1),
      drawing(Draw::kPermutation, "permutation", {"count"}, 1),
      drawing(Draw::kScalar, "scalar", {"dtype"}, 1, true),
      drawing(Draw::kTensor, "tensor", {"dtype", "shape"}, 2, true),

      fixed("between", {"low", "high"}, between),
      fixed("usually", {"constraint"}, usually),
      constant("nonzero", {Constraint{Rule::kNonzero}}),
      constant("finite", {Constraint{Rule::kFinite}}),
      constant("moderate", {Constraint{Rule::kModerate}}),
      constant("conditioned", {Constraint{Rule::kConditioned}}),
      constant("hermitian", {Constraint{Rule::kHermitian}}),
      constant("ascending", {Constraint{Rule::kAscending}}),
      constant("device", {TargetDevice{}}),
      fixed("dialect", {}, [](Context& c, Arguments) { return Value{c.dialect.library}; }),
      fixed("given", {"name"}, [](Context&, Arguments a) { return Value{Named{a[0].as<std::string>()}}; }),
      constant("inf", {std::numeric_limits<double>::infinity()}),

      fixed("len", {"list"},
            [](Context&, Arguments a) {
              Value::List made;
              return Value{std::ssize(a[0].items(made))};
            }),
      fixed("product", {"list"}, [](Context&, Arguments a) { return Value{element_count(a[0].integers())}; }),
      fixed("steps_to", {"start", "end", "step"}, steps_to),
      fixed("find", {"list", "item"}, find),
      {"accumulate", {"step", "start", "items"}, 3, true, accumulate},
      fixed("split", {"text", "separator"}, split),
      fixed("alike", {"a", "b"}, [](Context&, Arguments a) { return Value{are_alike(a[0], a[1])}; }),
      fixed("times_power", {"factor", "base", "exponent"},
            [](Context&, Arguments a) {
              return Value{static_cast<double>(a[0].number() * std::pow(a[1].number(), a[2].number()))};
            }),
      fixed("is_tensor", {"x"}, [](Context&, Arguments a) { return Value{a[0].is<NodeId>()}; }),
      fixed("is_complex", {"x"}, is_complex),

      fixed("promote", {"a", "b"},
            [](Context& c, Arguments a) { return Value{c.dialect.promote(typed(c, a[0]), typed(c, a[1]))}; }),
      dtype_function("floating", [](const Dialect& d, DType t) { return d.floating(t); }),
      dtype_function("summed",
                     [](const Dialect& d, DType t) { return is_inexact(t) ? t : d.integer_sum.value_or(t); }),
      dtype_function("real_dtype", [](const Dialect&, DType t) { return real_dtype(t); }),
      dtype_function("complex_dtype", [](const Dialect&, DType t) { return complex_dtype(t); }),
      constant("integer", integer_dtypes()),
      format_function("is_unsigned", [](const Format& format) { return Value{is_unsigned(format)}; }),
      format_function("is_quantized", [](const Format& format) { return Value{is_quantized(format.dtype)}; }),
      format_function("largest_of",
                      [](const Format& format) { return Value{static_cast<double>(format.max)}; }),
      format_function("least_normal_of",
                      [](const Format& format) { return Value{static_cast<double>(format.min_normal)}; }),
      format_function(
          "bits_in",
          [](const Format& format) { return Value{static_cast<std::int64_t>(8 * format.encoding.bytes)}; }),
      lowering("stepwise", stepwise),
      lowering("narrow", narrow),
      part_of("in_convolution", Routine::kConvolution),
      part_of("in_attention", Routine::kAttention),
  };
  for (const DType dtype : all_dtypes()) table.push_back(constant(std::string(name_of(dtype)), {dtype}));
  for (const PrimitiveSignature& signature : signatures()) {
    if (!signature.name.empty()) table.push_back(primitive_function(signature));
  }
  return table;
}

}  // namespace

const std::vector<Function>& builtins() {
  static const std::vector<Function> table = make_builtins();
  return table;
}

}  // namespace ulpfuzz
