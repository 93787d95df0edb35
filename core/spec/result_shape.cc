#include "core/spec/result_shape.h"

#include <fmt/format.h>

#include <algorithm>

namespace ulpfuzz {
namespace {

using enum Primitive;

std::string text(const Shape& shape) { return fmt::format("[{}]", fmt::join(shape, ", ")); }

void require(bool holds, const Node& node, const Shape& shape, std::string_view remedy) {
  if (holds) return;
  throw SpecError(fmt::format("'{}' does not fit shape {}; {}", primitive_signature(node.primitive).name,
                              text(shape), remedy));
}

Shape sliced(const Node& node, Shape shape) {
  std::int64_t& size = shape[node.attribute(0)];
  const auto first = static_cast<Extended>(node.attribute(1));
  const Extended last =
      first + (static_cast<Extended>(node.attribute(2)) - 1) * static_cast<Extended>(node.attribute(3));
  const bool is_inside = std::min(first, last) >= 0 && std::max(first, last) < static_cast<Extended>(size);
  require(node.attribute(2) == 0 || is_inside, node, shape, "keep the slice inside the axis");
  size = node.attribute(2);
  return shape;
}

Shape windowed(const Node& node, Shape shape) {
  const std::int64_t window = node.attribute(1);
  const std::int64_t stride = node.attribute(2);
  const std::int64_t dilation = node.attribute(3);
  std::int64_t& size = shape[node.attribute(0)];
  const Extended reach = (static_cast<Extended>(window) - 1) * static_cast<Extended>(dilation) + 1;
  require(std::min({window, stride, dilation}) >= 1 && reach <= static_cast<Extended>(size), node, shape,
          "make size, stride and dilation positive, and the axis as long as one window");
  size = (size - static_cast<std::int64_t>(reach)) / stride + 1;
  shape.push_back(window);
  return shape;
}

// Whether the shapes have one rank, and `fits` holds for each pair of sizes off the axis.
template <class Fits>
bool fits_off_axis(const Shape& a, const Shape& b, std::int64_t axis, Fits fits) {
  if (a.size() != b.size()) return false;
  for (std::size_t i = 0; i < a.size(); ++i) {
    if (static_cast<std::int64_t>(i) != axis && !fits(a[i], b[i])) return false;
  }
  return true;
}

Shape indexed(const Graph& graph, const Node& node) {
  const Shape& x = graph[node.operands[0]].shape;
  const Node& index = graph[node.operands[1]];
  require(index.kind == Kind::kInteger && fits_off_axis(index.shape, x, node.attribute(0), std::less_equal{}),
          node, x, "give an integer index of the same rank that is no larger off the axis");
  if (node.primitive == kGather) return index.shape;
  require(fits_off_axis(index.shape, graph[node.operands[2]].shape, -1, std::less_equal{}), node, x,
          "give a source at least as large as the index");
  return x;
}

Shape of_matrices(const Node& node, Shape shape) {
  require(shape.size() >= 2, node, shape, "give a matrix or a batch of them");
  const std::int64_t columns = shape.back();
  const std::int64_t rows = shape[shape.size() - 2];
  require(node.primitive == kSvdvals || rows == columns, node, shape, "give square matrices");
  shape.resize(shape.size() - 2);
  if (node.primitive != kDet) shape.push_back(std::min(rows, columns));
  return shape;
}

}  // namespace

void require_valid(const Shape& shape) {
  constexpr std::size_t kHighestRank = 32;
  double room = 1;
  for (const std::int64_t size : shape)
    room *= size < 0 ? HUGE_VAL : static_cast<double>(std::max<std::int64_t>(size, 1));
  if (shape.size() > kHighestRank || room > 0x1p60) {
    throw SpecError(
        fmt::format("{} is not a usable shape; keep sizes from being negative or huge", text(shape)));
  }
}

Shape common_shape(const Graph& graph, const Node& node) {
  Shape shape;
  for (const NodeId operand : node.operands) {
    if (shape.empty()) shape = graph[operand].shape;
    if (graph[operand].shape.empty() || graph[operand].shape == shape) continue;
    std::optional<Shape> next = broadcast_shapes(shape, graph[operand].shape);
    if (!next) {
      throw SpecError(
          fmt::format("shapes {} and {} do not broadcast in '{}'; reshape one, or reduce with keep",
                      text(shape), text(graph[operand].shape), primitive_signature(node.primitive).name));
    }
    shape = std::move(*next);
  }
  return shape;
}

Shape result_shape(const Graph& graph, const Node& node) {
  if (node.primitive == kIota) return {node.attribute(0)};
  if (node.operands.empty()) return {};
  const Shape& x = graph[node.operands.front()].shape;
  Shape shape;
  switch (node.primitive) {
    case kReshape:
      require(element_count(node.attributes[0]) == element_count(x), node, x, "keep the number of elements");
      return node.attributes[0];
    case kBroadcast:
      require(broadcast_shapes(x, node.attributes[0]) == node.attributes[0], node, x,
              "widen only axes of size 1");
      return node.attributes[0];
    case kPermute:
      require(node.attributes[0].size() == x.size(), node, x, "list every axis once");
      for (const std::int64_t axis : node.attributes[0]) shape.push_back(x[axis]);
      return shape;
    case kSlice:
      return sliced(node, x);
    case kWindows:
      return windowed(node, x);
    case kConcat:
      shape = graph[node.operands[1]].shape;
      require(fits_off_axis(x, shape, node.attribute(0), std::equal_to{}), node, x,
              "make the other sizes equal");
      shape[node.attribute(0)] += x[node.attribute(0)];
      return shape;
    case kGather:
    case kScatterAdd:
      return indexed(graph, node);
    case kSvdvals:
    case kEigvalsh:
    case kDet:
      return of_matrices(node, x);
    default:
      shape = common_shape(graph, node);
  }
  if (is_reduction(node.primitive)) {
    for (const std::int64_t axis : node.attributes[0]) shape[axis] = 1;
  }
  if (node.primitive == kDotOnto) {
    const Shape& start = graph[node.operands.back()].shape;
    require(broadcast_shapes(start, shape) == shape, node, start, "give the start size 1 on the summed axes");
  }
  return shape;
}

}  // namespace ulpfuzz
