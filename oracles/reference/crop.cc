#include "oracles/reference/crop.h"

#include <cstring>

#include "core/spec/result_shape.h"

namespace ulpfuzz {
namespace {

using enum Primitive;

// A reshape turns each run of its operand's axes into a run of its own axes with as many elements.
struct AxisRun {
  std::size_t first = 0;
  std::size_t end = 0;
};
using RunPair = std::pair<AxisRun, AxisRun>;

// The shapes must not be empty arrays.
std::vector<RunPair> runs_of(const Shape& from, const Shape& to) {
  std::vector<RunPair> runs;
  std::size_t i = 0;
  std::size_t j = 0;
  while (true) {
    while (i < from.size() && from[i] == 1) ++i;
    while (j < to.size() && to[j] == 1) ++j;
    if (i == from.size()) return runs;
    RunPair pair{{i}, {j}};
    std::int64_t left = from[i++];
    std::int64_t right = to[j++];
    while (left != right) (left < right ? left *= from[i++] : right *= to[j++]);
    pair.first.end = i;
    pair.second.end = j;
    runs.push_back(pair);
  }
}

// Returns the first and the last row-major position of the box within a run.
std::pair<std::int64_t, std::int64_t> span_of(const Box& box, const Shape& shape, AxisRun run) {
  std::int64_t first = 0;
  std::int64_t last = 0;
  for (std::size_t axis = run.first; axis < run.end; ++axis) {
    first = first * shape[axis] + box.start[axis];
    last = last * shape[axis] + box.end(axis) - 1;
  }
  return {first, last};
}

// Sets the run's axes to the smallest box that holds the span and has no gaps in row-major order.
void cover(std::pair<std::int64_t, std::int64_t> span, const Shape& shape, AxisRun run, Box& box) {
  std::int64_t inner = 1;
  for (std::size_t axis = run.first; axis < run.end; ++axis) inner *= shape[axis];
  bool has_parted = false;
  for (std::size_t axis = run.first; axis < run.end; ++axis) {
    inner /= shape[axis];
    const std::int64_t first = has_parted ? 0 : span.first / inner % shape[axis];
    const std::int64_t last = has_parted ? shape[axis] - 1 : span.second / inner % shape[axis];
    box.set(axis, first, last - first + 1);
    has_parted = has_parted || first != last;
  }
}

// Widens a box to what its node's primitive can compute in one step.
Box widened(const Graph& graph, const Node& node, Box box) {
  if (element_count(node.shape) == 0) return whole_box(node.shape);
  if (node.primitive == kReshape) {
    for (const auto& [from, to] : runs_of(graph[node.operands[0]].shape, node.shape))
      cover(span_of(box, node.shape, to), node.shape, to, box);
  } else if (node.primitive >= kCumsum && node.primitive <= kCummax) {
    box.set(node.attribute(0), 0, box.end(node.attribute(0)));
  } else if (node.primitive == kSort || node.primitive == kFft || node.primitive == kScatterAdd) {
    box.set(node.attribute(0), 0, node.shape[node.attribute(0)]);
  } else if (node.primitive == kSvdvals || node.primitive == kEigvalsh) {
    box.set(box.shape.size() - 1, 0, node.shape.back());
  }
  return box;
}

// The part of `box` that an operand of `shape` is broadcast to.
Box before_broadcast(const Box& box, const Shape& shape) {
  Box own = whole_box(shape);
  const std::size_t added = box.shape.size() - shape.size();
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] != 1) own.set(axis, box.start[added + axis], box.shape[added + axis]);
  }
  return own;
}

// Returns the box of an operand that a node reads to compute `box`, or nothing if it reads none.
std::optional<Box> operand_box(const Subgraph& part, const Node& node, Box box, std::size_t which) {
  const Graph& graph = part.graph;
  const Shape& shape = graph[node.operands[which]].shape;
  if (node.primitive == kEither && part.is_plain && which == 1) return std::nullopt;
  if (element_count(node.shape) == 0) return whole_box(shape);
  const auto axis = [&] { return static_cast<std::size_t>(node.attribute(0)); };
  Box own = whole_box(shape);
  switch (node.primitive) {
    case kReshape:
      for (const auto& [from, to] : runs_of(shape, node.shape))
        cover(span_of(box, node.shape, to), shape, from, own);
      return own;
    case kPermute:
      for (std::size_t i = 0; i < shape.size(); ++i)
        own.set(node.attributes[0][i], box.start[i], box.shape[i]);
      return own;
    case kSlice: {
      const std::int64_t first = node.attribute(1) + box.start[axis()] * node.attribute(3);
      const std::int64_t reach = (box.shape[axis()] - 1) * node.attribute(3);
      box.set(axis(), std::min(first, first + reach), std::abs(reach) + 1);
      return box;
    }
    case kWindows:
      box.set(axis(), box.start[axis()] * node.attribute(2) + box.start.back() * node.attribute(3),
              (box.shape[axis()] - 1) * node.attribute(2) + (box.shape.back() - 1) * node.attribute(3) + 1);
      box.start.pop_back();
      box.shape.pop_back();
      return box;
    case kConcat: {
      const std::int64_t before = which == 0 ? 0 : node.shape[axis()] - shape[axis()];
      const std::int64_t first = std::max<std::int64_t>(box.start[axis()] - before, 0);
      box.set(axis(), first, std::min(box.end(axis()) - before, shape[axis()]) - first);
      return box.shape[axis()] > 0 ? std::optional(box) : std::nullopt;
    }
    case kGather:
      if (which == 0) box.set(axis(), 0, shape[axis()]);
      return box;
    case kScatterAdd: {
      const Shape& reach = graph[node.operands[1]].shape;
      for (std::size_t i = 0; which > 0 && i < reach.size(); ++i) {
        box.shape[i] = i == axis() ? reach[i] : std::min(box.end(i), reach[i]) - box.start[i];
        if (box.shape[i] <= 0) return std::nullopt;
      }
      return box;
    }
    case kSvdvals:
    case kEigvalsh:
    case kDet:
      for (std::size_t i = 0; i + 2 < shape.size(); ++i) own.set(i, box.start[i], box.shape[i]);
      return own;
    default:
      if (is_reduction(node.primitive)) {
        const Shape full = common_shape(graph, node);
        for (const std::int64_t each : node.attributes[0]) box.set(each, 0, full[each]);
      }
      return before_broadcast(box, shape);
  }
}

class Cropper {
 public:
  Cropper(const Subgraph& part, const Box& box)
      : part_(part), box_(box), demands_(demands_of(part, box)), ids_(demands_.size()) {}

  Crop run() {
    if (part_.graph.is_recurrent()) made_.graph.set_recurrent();
    for (int i = 0; i < std::ssize(demands_); ++i) {
      if (demands_[i]) ids_[i] = part_.is_source(i) ? add_source(i) : add_step(i);
    }
    for (const NodeId root : part_.roots) made_.roots.push_back(part_of(root, box_));
    return std::move(made_);
  }

 private:
  NodeId add_source(int index) {
    Node node = part_.graph[{index}];
    if (node.primitive != kObserved) node.primitive = kInput;
    node.operands.clear();
    node.attributes = {{std::ssize(made_.sources)}};
    node.shape = demands_[index]->shape;
    made_.sources.emplace_back(NodeId{index}, *demands_[index]);
    return made_.graph.add(std::move(node));
  }

  NodeId add_view(Primitive primitive, NodeId operand, Shape shape, std::vector<Integers> attributes) {
    if (shape == made_.graph[operand].shape) return operand;
    return made_.graph.add(
        {primitive, {operand}, std::move(attributes), std::move(shape), made_.graph[operand].kind});
  }

  NodeId add_slices(NodeId id, const Index& start, const Shape& counts) {
    for (std::int64_t axis = 0; axis < std::ssize(counts); ++axis) {
      if (made_.graph[id].shape[axis] == counts[axis]) continue;
      Shape shape = made_.graph[id].shape;
      shape[axis] = counts[axis];
      id = add_view(kSlice, id, std::move(shape), {{axis}, {start[axis]}, {counts[axis]}, {1}});
    }
    return id;
  }

  // Returns the cropped node that holds just `box` of a node of the whole graph.
  NodeId part_of(NodeId whole, Box box) {
    for (std::size_t axis = 0; axis < box.shape.size(); ++axis)
      box.start[axis] -= demands_[whole.index]->start[axis];
    return add_slices(ids_[whole.index], box.start, box.shape);
  }

  // Each run of the operand's box is flattened, and cut to the span that the result's box has.
  NodeId add_reshape(const Node& node, NodeId operand, const Box& box) {
    if (element_count(box.shape) != element_count(made_.graph[operand].shape)) {
      const Shape& shape = part_.graph[node.operands[0]].shape;
      const Box given = operand_box(part_, node, box, 0).value();
      Shape flat;
      Box wanted;
      for (const auto& [from, to] : runs_of(shape, node.shape)) {
        const auto held = span_of(given, shape, from);
        const auto needed = span_of(box, node.shape, to);
        flat.push_back(held.second - held.first + 1);
        wanted.start.push_back(needed.first - held.first);
        wanted.shape.push_back(needed.second - needed.first + 1);
      }
      operand = add_slices(add_view(kReshape, operand, flat, {flat}), wanted.start, wanted.shape);
    }
    return add_view(kReshape, operand, box.shape, {box.shape});
  }

  NodeId add_step(int index) {
    const Node& whole = part_.graph[{index}];
    const Box& box = *demands_[index];
    Node node = whole;
    node.operands.clear();
    for (std::size_t i = 0; i < whole.operands.size(); ++i) {
      if (const std::optional<Box> read = operand_box(part_, whole, box, i))
        node.operands.push_back(part_of(whole.operands[i], *read));
    }
    if (node.operands.size() < whole.operands.size())
      return made_.graph.add({kBroadcast, {node.operands.front()}, {box.shape}, box.shape, node.kind});
    if (node.primitive == kReshape) return add_reshape(whole, node.operands.front(), box);
    node.shape = box.shape;
    if (node.primitive == kBroadcast) node.attributes = {box.shape};
    if (node.primitive == kIota) node.constant += static_cast<Extended>(box.start[0]);
    if (node.primitive == kWindows) node.attributes[1] = {box.shape.back()};
    if (node.primitive == kSlice && element_count(box.shape) > 0) {
      const std::int64_t count = box.shape[node.attribute(0)];
      node.attributes[1] = {std::max<std::int64_t>((1 - count) * node.attribute(3), 0)};
      node.attributes[2] = {count};
    }
    return made_.graph.add(std::move(node));
  }

  const Subgraph& part_;
  const Box& box_;
  Demands demands_;
  std::vector<NodeId> ids_;
  Crop made_;
};

}  // namespace

Demands demands_of(const Subgraph& part, const Box& box) {
  Demands demands(std::ranges::max(part.roots, {}, &NodeId::index).index + 1);
  for (const NodeId root : part.roots) demands[root.index] = box;
  for (int i = static_cast<int>(demands.size()); i-- > 0;) {
    if (!demands[i] || part.is_source(i)) continue;
    const Node& node = part.graph[{i}];
    demands[i] = widened(part.graph, node, std::move(*demands[i]));
    for (std::size_t which = 0; which < node.operands.size(); ++which) {
      std::optional<Box> read = operand_box(part, node, *demands[i], which);
      std::optional<Box>& known = demands[node.operands[which].index];
      if (read && known) known->include(*read);
      if (read && !known) known = std::move(read);
    }
  }
  return demands;
}

Crop crop(const Subgraph& part, const Box& box) { return Cropper(part, box).run(); }

Tensor cropped(const Tensor& tensor, const Box& box) {
  if (box.shape == tensor.shape) return tensor;
  const std::size_t size = size_of(tensor.dtype);
  Tensor part{tensor.dtype, box.shape, std::vector<std::byte>(element_count(box.shape) * size)};
  const Strides strides = contiguous_strides(tensor.shape);
  std::byte* next = part.bytes.data();
  Shape rows = box.shape;
  const std::size_t row_bytes = std::exchange(rows.back(), 1) * size;
  walk(rows, strides, box.offset(strides),
       [&](std::int64_t at) { next = std::copy_n(tensor.address(at), row_bytes, next); });
  return part;
}

}  // namespace ulpfuzz
