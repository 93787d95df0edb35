#include "core/spec/graph.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/base/error.h"
#include "core/spec/result_shape.h"

namespace ulpfuzz {
namespace {

constexpr int kMostNodes = 100'000;
constexpr std::size_t kUsualNodes = 6;

Integers checked_axes(Integers axes, std::int64_t rank) {
  for (auto axis = axes.begin(); axis != axes.end(); ++axis) {
    if (*axis < -rank || *axis >= rank) {
      throw SpecError(
          fmt::format("axis {} does not exist at rank {}; draw it with axis(shape)", *axis, rank));
    }
    if (*axis < 0) *axis += rank;
    if (std::find(axes.begin(), axis, *axis) != axis)
      throw SpecError(fmt::format("axis {} is listed twice; list it once", *axis));
  }
  return axes;
}

Integers attribute_from(const Value& value, Attribute::Type type, std::int64_t rank) {
  switch (type) {
    case Attribute::Type::kInteger:
      return {value.integer()};
    case Attribute::Type::kIntegers:
      return value.integers();
    case Attribute::Type::kAxis:
      return checked_axes({value.integer()}, rank);
    case Attribute::Type::kAxes:
      return checked_axes(value.is<std::int64_t>() ? Integers{value.integer()} : value.integers(), rank);
    case Attribute::Type::kDType:
      break;
  }
  return {static_cast<std::int64_t>(value.as<DType>())};
}

Kind result_kind(KindRule rule, Kind first, Kind widest) {
  switch (rule) {
    case KindRule::kFirst:
      return first;
    case KindRule::kWidest:
      return widest;
    case KindRule::kWidestNumber:
      return std::max(widest, Kind::kInteger);
    case KindRule::kWidestFloat:
      return std::max(widest, Kind::kReal);
    case KindRule::kPart:
      return std::min(first, Kind::kReal);
    case KindRule::kBool:
      return Kind::kBool;
    case KindRule::kComplex:
      break;
  }
  return Kind::kComplex;
}

// Returns the quantized or narrow dtype whose values the node holds, after moves and conversions. A quantized
// tensor may have been scaled too, since a kernel applies scales to its sums. `scales` counts those so far.
std::optional<DType> stored_dtype(const Graph& graph, NodeId id, int scales = 0) {
  using enum Primitive;
  // NVFP4 has the most: one for a block, and one for the tensor.
  constexpr int kMostScales = 2;
  std::optional<DType> narrow;
  for (;; id = graph[id].operands.front()) {
    const Node& node = graph[id];
    const Primitive primitive = node.primitive;
    if (node.dtype && is_quantized(*node.dtype))
      return format_of(*node.dtype).signs == Signs::kPositive ? narrow : node.dtype;
    if (node.dtype && is_narrow(*node.dtype) && scales == 0 && !narrow) narrow = node.dtype;
    if ((primitive == kMul || primitive == kDiv) && scales < kMostScales) {
      std::optional<DType> scaled = stored_dtype(graph, node.operands[0], scales + 1);
      if (!scaled && primitive == kMul) scaled = stored_dtype(graph, node.operands[1], scales + 1);
      return scaled ? scaled : narrow;
    }
    const bool is_moved = (primitive >= kReshape && primitive <= kWindows) || primitive == kGather;
    if (!is_moved && primitive != kCast && primitive != kHandedOn) return narrow;
  }
}

FactorDTypes factor_dtypes(const Graph& graph, const Node& product) {
  const std::optional<DType> left = stored_dtype(graph, product.operands[0]);
  const std::optional<DType> right = stored_dtype(graph, product.operands[1]);
  if (!left || !right || is_quantized(*left) != is_quantized(*right)) return std::nullopt;
  return std::array{*left, *right};
}

}  // namespace

std::vector<Node>& Graph::own_nodes() {
  if (nodes_.use_count() > 1) nodes_ = std::make_shared<std::vector<Node>>(*nodes_);
  return *nodes_;
}

NodeId Graph::add(Node node) {
  if (size() == kMostNodes)
    throw TooManySteps(fmt::format("the formula has over {} steps; use whole-array primitives", kMostNodes));
  std::vector<Node>& nodes = own_nodes();
  if (nodes.empty()) nodes.reserve(kUsualNodes);
  nodes.push_back(std::move(node));
  return {size() - 1};
}

NodeId Graph::source(Primitive primitive, int position, DType dtype, Shape shape) {
  require_valid(shape);
  return add({primitive, {}, {{position}}, std::move(shape), kind_of(dtype), dtype});
}

NodeId Graph::lift(const Value& value) {
  if (!value.is_number()) return value.as<NodeId>();
  Node constant;
  constant.constant = value.number();
  if (!value.is<double>()) constant.kind = value.is<bool>() ? Kind::kBool : Kind::kInteger;
  return add(std::move(constant));
}

NodeId Graph::apply(Primitive primitive, std::span<const Value> arguments) {
  const PrimitiveSignature& signature = primitive_signature(primitive);
  Node node{primitive};
  Kind widest = Kind::kBool;
  std::size_t rank = 0;
  auto argument = arguments.begin();
  node.attributes.reserve(signature.attributes.size());
  for (std::size_t i = 0; i < signature.operands.size(); ++i) {
    node.operands.push_back(lift(*argument++));
    widest = std::max(widest, (*this)[node.operands.back()].kind);
    rank = std::max(rank, (*this)[node.operands.back()].shape.size());
  }
  if (widest == Kind::kComplex && !signature.takes_complex) {
    throw SpecError(
        fmt::format("'{}' is not defined for complex numbers; draw a real dtype", signature.name));
  }
  node.kind = result_kind(signature.kind,
                          node.operands.empty() ? widest : (*this)[node.operands.front()].kind, widest);
  for (const Attribute& attribute : signature.attributes) {
    if (attribute.type == Attribute::Type::kDType) node.dtype = argument->as<DType>();
    node.attributes.push_back(attribute_from(*argument++, attribute.type, static_cast<std::int64_t>(rank)));
  }
  // A quantizer's tie lies between two integers, so its result is real whatever its dtype.
  if (primitive == Primitive::kQuantize) node.kind = Kind::kReal;
  if ((primitive == Primitive::kCast || primitive == Primitive::kHandedOn) && node.dtype)
    node.kind = kind_of(*node.dtype);
  if (primitive == Primitive::kDot || primitive == Primitive::kDotOnto)
    node.factors = factor_dtypes(*this, node);
  node.shape = result_shape(*this, node);
  require_valid(node.shape);
  const bool is_view = primitive == Primitive::kReshape || primitive == Primitive::kBroadcast;
  if (is_view && node.shape == (*this)[node.operands.front()].shape) return node.operands.front();
  return add(std::move(node));
}

void Graph::set_precision(int first, DType dtype, bool is_narrow) {
  for (auto node = own_nodes().begin() + first; node != nodes_->end(); ++node) {
    if (node->is_narrow) continue;
    node->precision = dtype;
    node->is_narrow = is_narrow;
  }
}

std::vector<bool> Graph::needed_by(const std::vector<NodeId>& roots) const {
  std::vector<bool> needed(nodes_->size());
  for (const NodeId root : roots) needed[root.index] = true;
  for (std::size_t i = nodes_->size(); i-- > 0;) {
    if (!needed[i]) continue;
    for (const NodeId operand : (*nodes_)[i].operands) needed[operand.index] = true;
  }
  return needed;
}

bool Graph::uses_any(const std::vector<NodeId>& roots, std::initializer_list<Primitive> primitives) const {
  const std::vector<bool> needed = needed_by(roots);
  for (std::size_t i = 0; i < needed.size(); ++i) {
    if (needed[i] && std::ranges::count(primitives, (*nodes_)[i].primitive) > 0) return true;
  }
  return false;
}

bool Graph::is_convolved(NodeId root) const {
  std::vector<bool> convolved(root.index + 1);
  for (int i = 0; i <= root.index; ++i) {
    const Node& node = (*nodes_)[i];
    convolved[i] = node.routine == Routine::kConvolution ||
                   (node.primitive != Primitive::kHandedOn &&
                    std::ranges::any_of(node.operands, [&](NodeId id) { return bool(convolved[id.index]); }));
  }
  return convolved.back();
}

Extended Graph::work_for(NodeId root, Extended term_work) const {
  if (!root) return 0;
  const std::vector<bool> needed = needed_by({root});
  Extended work = 0;
  for (int i = 0; i <= root.index; ++i) {
    const Node& node = (*nodes_)[i];
    const bool is_view = node.primitive >= Primitive::kPermute && node.primitive <= Primitive::kWindows;
    if (!needed[i] || is_view) continue;
    const bool is_product = node.primitive == Primitive::kDot || node.primitive == Primitive::kDotOnto;
    work += (is_product ? term_work : 1) *
            static_cast<Extended>(
                element_count(is_reduction(node.primitive) ? common_shape(*this, node) : node.shape));
  }
  return work;
}

bool Graph::is_pointwise(NodeId root) const {
  if (!root) return false;
  const std::vector<bool> needed = needed_by({root});
  for (int i = 0; i <= root.index; ++i) {
    const Node& node = (*nodes_)[i];
    const bool repeats = node.primitive == Primitive::kBroadcast;
    if (needed[i] && primitive_signature(node.primitive).group >= Group::kMovement && !repeats) return false;
  }
  return true;
}

Value attribute_value(const Node& node, std::size_t which) {
  const Attribute::Type type = primitive_signature(node.primitive).attributes[which].type;
  if (type == Attribute::Type::kDType) return {static_cast<DType>(node.attribute(which))};
  const bool is_list = type == Attribute::Type::kIntegers || type == Attribute::Type::kAxes;
  return is_list ? list_of(node.attributes[which]) : Value{node.attribute(which)};
}

}  // namespace ulpfuzz
