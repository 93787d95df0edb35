#include "core/spec/derivative.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace ulpfuzz {
namespace {

using enum Primitive;

// Undoes the broadcasting of `operand` and its promotion to complex. The gradient of a dot product is built
// as a dot product too, so that it gets a matrix unit's allowances and needs no array of all its terms.
NodeId fitted_to(Graph& graph, NodeId grad, NodeId operand, bool is_of_dot) {
  const Shape target = graph[operand].shape;
  const Shape shape = broadcast_shapes(graph[grad].shape, target).value_or(target);
  Integers axes;
  const std::size_t added = shape.size() - target.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != (axis < added ? 1 : target[axis - added]))
      axes.push_back(static_cast<std::int64_t>(axis));
  }
  if (is_of_dot && graph[grad].primitive == kMul) {
    const std::vector<NodeId> factors = graph[grad].operands;
    const NodeId first = graph.apply(kBroadcast, {{factors[0]}, list_of(shape)});
    grad = graph.apply(kDot, {{first}, {factors[1]}, list_of(axes)});
  } else {
    grad = graph.apply(kBroadcast, {{grad}, list_of(shape)});
    if (!axes.empty()) grad = graph.apply(kSum, {{grad}, list_of(axes)});
  }
  if (graph[grad].kind > graph[operand].kind) grad = graph.apply(kReal, {{grad}});
  return graph.apply(kReshape, {{grad}, list_of(target)});
}

// For each node up to `last`, whether it is a float that varies with `input`.
std::vector<bool> varying_with(const Graph& graph, NodeId input, NodeId last) {
  std::vector<bool> varies(static_cast<std::size_t>(graph.size()));
  varies[input.index] = true;
  for (int i = input.index + 1; i <= last.index; ++i) {
    const Node& node = graph[{i}];
    varies[i] = node.kind >= Kind::kReal && node.primitive != kDetached &&
                std::ranges::any_of(node.operands, [&](NodeId id) { return varies[id.index]; });
  }
  return varies;
}

Frame rule_frame(const Node& node, NodeId result, NodeId grad, const Declaration& rules) {
  Frame frame;
  for (const NodeId operand : node.operands) frame.push_back({operand});
  for (std::size_t i = 0; i < node.attributes.size(); ++i) frame.push_back(attribute_value(node, i));
  frame.push_back({result});
  frame.push_back({grad});
  frame.resize(static_cast<std::size_t>(rules.frame_size));
  return frame;
}

class Backward {
 public:
  Backward(Graph& graph, NodeId result, NodeId input, const Catalog& catalog)
      : graph_(graph),
        result_(result),
        input_(input),
        catalog_(catalog),
        varies_(varying_with(graph, input, result)),
        flows_(varies_.size()) {}

  NodeId run(NodeId seed) {
    if (varies_[result_.index]) flows_[result_.index].grad = fitted_to(graph_, seed, result_, false);
    for (int i = result_.index; i > input_.index; --i) {
      if (!flows_[i].grad) continue;
      const Node node = graph_[{i}];
      const int first = graph_.size();
      if (node.primitive == kWhere) {
        through_branches(node, flows_[i]);
      } else if (!through_rules(node, {i})) {
        return {};
      }
      graph_.set_precision(first, node.precision, node.is_narrow);
      for (int added = first; added < graph_.size(); ++added) graph_.set_routine({added}, node.routine);
    }
    const NodeId total = flows_[input_.index].grad;
    return total ? total : graph_.apply(kBroadcast, {{0.0}, list_of(graph_[input_].shape)});
  }

 private:
  struct Flow {
    NodeId grad;
    // The elements at which the node is used; unset means all. A branch that is not taken may hold
    // infinities, which a gradient of zero would turn into NaN.
    NodeId live;
  };

  NodeId apply(Primitive primitive, NodeId a, NodeId b) { return graph_.apply(primitive, {{a}, {b}}); }
  NodeId negation(NodeId mask) { return graph_.apply(kEqual, {{mask}, {false}}); }

  void pass_on(const Node& node, NodeId operand, NodeId part, NodeId live) {
    if (live) part = graph_.apply(kWhere, {{live}, {part}, {0.0}});
    if (graph_[operand].shape != node.shape || primitive_signature(node.primitive).group >= Group::kMovement)
      live = {};
    part = fitted_to(graph_, part, operand, node.primitive == kDot || node.primitive == kDotOnto);
    Flow& flow = flows_[operand.index];
    if (!flow.grad) {
      flow = {part, live};
      return;
    }
    flow.grad = apply(kAdd, flow.grad, part);
    if (flow.live != live) flow.live = flow.live && live ? apply(kBitOr, flow.live, live) : NodeId{};
  }

  bool through_rules(const Node& node, NodeId id) {
    const Declaration* rules = catalog_.derivative_of(node.primitive);
    if (rules == nullptr) return false;
    const Flow flow = flows_[id.index];
    const bool is_elementwise = primitive_signature(node.primitive).group < Group::kMovement;
    Frame frame = rule_frame(node, id, flow.grad, *rules);
    Context context{graph_, catalog_.dialect()};
    for (const Statement& rule : rules->body) {
      const NodeId operand = node.operands[rule.slot];
      if (!varies_[operand.index]) continue;
      located(rule.where, [&] {
        pass_on(node, operand, graph_.lift(evaluate(rule.value, frame, context)),
                is_elementwise ? flow.live : NodeId{});
      });
    }
    return true;
  }

  // Marks where a `kind` comparison in `condition` has equal, varying operands. Unset if there is none.
  NodeId ties_in(NodeId condition, Primitive kind) {
    const std::pair key(condition.index, kind);
    if (!ties_.contains(key)) ties_.emplace(key, new_ties_in(condition, kind));
    return ties_.at(key);
  }

  NodeId new_ties_in(NodeId condition, Primitive kind) {
    const Node node = graph_[condition];
    if (node.kind != Kind::kBool || node.operands.size() != 2) return {};
    const NodeId a = node.operands[0];
    const NodeId b = node.operands[1];
    if (varies_[a.index] || varies_[b.index])
      return node.primitive == kind && a != b ? apply(kEqual, detached(a), detached(b)) : NodeId{};
    const NodeId first = ties_in(a, kind);
    const NodeId second = ties_in(b, kind);
    return first && second ? apply(kBitOr, first, second) : (first ? first : second);
  }

  NodeId detached(NodeId node) { return graph_.apply(kDetached, {{node}}); }

  // A tie in `<` is a kink, where each branch may get any share of the gradient. A branch that `==` selects
  // holds at a single point, so the derivative there is unspecified.
  void through_branches(const Node& node, Flow flow) {
    const NodeId condition = node.operands[0];
    const NodeId kink = ties_in(condition, kLess);
    const NodeId point = ties_in(condition, kEqual);
    if (point) flow.grad = apply(kUnspecifiedWhere, flow.grad, point);
    for (const int side : {1, 2}) {
      if (!varies_[node.operands[side].index]) continue;
      NodeId live = side == 1 ? condition : negation(condition);
      NodeId part = flow.grad;
      if (kink) {
        const NodeId any_share = graph_.apply(kEither, {{0.5}, {live}});
        part = graph_.apply(kWhere, {{kink}, {apply(kMul, part, any_share)}, {part}});
        live = apply(kBitOr, live, kink);
      }
      if (point) live = apply(kBitOr, live, point);
      pass_on(node, node.operands[side], part, flow.live ? apply(kBitAnd, flow.live, live) : live);
    }
  }

  // Conditions share their parts, so the paths through one can be exponentially many.
  std::map<std::pair<std::int64_t, Primitive>, NodeId> ties_;
  Graph& graph_;
  NodeId result_;
  NodeId input_;
  const Catalog& catalog_;
  std::vector<bool> varies_;
  std::vector<Flow> flows_;
};

NodeId only_where_finite(Graph& graph, NodeId node, DType dtype) {
  const NodeId size = graph.apply(kAbs, {{graph.apply(kDetached, {{node}})}});
  const NodeId fits = graph.apply(kLess, {{size}, {static_cast<double>(format_of(dtype).max)}});
  return graph.apply(kUnspecifiedWhere, {{node}, {graph.apply(kEqual, {{fits}, {false}})}});
}

// A gradient is linear in its seed, and the transpose of that map gives tangents.
NodeId tangent(Graph& graph, NodeId result, DType dtype, NodeId seed, NodeId input, const Catalog& catalog) {
  const NodeId ones = graph.apply(kBroadcast, {{1.0}, list_of(graph[result].shape)});
  const NodeId any_seed = graph.apply(kCast, {{ones}, {dtype}});
  const NodeId back = gradient(graph, result, any_seed, input, catalog);
  return back ? gradient(graph, back, seed, any_seed, catalog) : NodeId{};
}

// A library may scale each term of a sum before it adds them, so no term is exact.
NodeId nearly(Graph& graph, NodeId seed) {
  return graph.apply(kSlack, {{seed}, {graph.apply(kDiv, {{seed}, {8.0}})}});
}

// Returns 1, carrying the unspecified and out-of-range flags of `result`, which affect even a zero gradient.
NodeId one_as_sound_as(Graph& graph, NodeId result, const Shape& shape) {
  NodeId zero = graph.apply(kMul, {{graph.apply(kAbs, {{graph.apply(kDetached, {{result}})}})}, {0.0}});
  if (graph[result].shape != shape || !graph.is_pointwise(result)) {
    Integers axes(graph[result].shape.size());
    std::iota(axes.begin(), axes.end(), 0);
    zero = graph.apply(kReshape, {{graph.apply(kSum, {{zero}, list_of(axes)})}, list_of({})});
  }
  return graph.apply(kAdd, {{zero}, {1.0}});
}

NodeId derivative_of(Graph& graph, NodeId result, DType dtype, const Derivative& derivative,
                     const Catalog& catalog) {
  const int first = graph.size();
  const NodeId seed = nearly(graph, {derivative.seed});
  const NodeId input{derivative.input};
  NodeId derived = derivative.mode == Derivative::Mode::kReverse
                       ? gradient(graph, result, seed, input, catalog)
                       : tangent(graph, result, dtype, seed, input, catalog);
  if (derived) {
    const NodeId one =
        derivative.trusts_function
            ? graph.lift({1.0})
            : one_as_sound_as(graph, only_where_finite(graph, result, dtype), Shape(graph[derived].shape));
    derived = graph.apply(kMul, {{only_where_finite(graph, derived, dtype)}, {one}});
  }
  graph.set_precision(first, dtype);
  return derived;
}

}  // namespace

NodeId gradient(Graph& graph, NodeId result, NodeId seed, NodeId input, const Catalog& catalog) {
  return Backward(graph, result, input, catalog).run(seed);
}

Output differentiated(Graph& graph, const Output& output, const Derivative& derivative,
                      const Catalog& catalog) {
  const bool is_reverse = derivative.mode == Derivative::Mode::kReverse;
  const Node& input = graph[{derivative.input}];
  Output derived{output.name, is_reverse ? input.dtype.value() : output.dtype,
                 is_reverse ? input.shape : output.shape};
  const auto derive = [&](NodeId reference) {
    const NodeId made = derivative_of(graph, reference, output.dtype, derivative, catalog);
    // The rounding to a quantized dtype is part of the formula, as it is for the op's own output.
    return made && is_quantized(derived.dtype) ? graph.apply(kCast, {{made}, {derived.dtype}}) : made;
  };
  if (output.reference) derived.reference = derive(output.reference);
  if (!derived.reference) return derived;
  for (const Accepted& accepted : output.accepted) {
    if (const NodeId other = derive(accepted.reference)) derived.accepted.push_back({other, accepted.reason});
  }
  return derived;
}

}  // namespace ulpfuzz
