// Strided views of storage. Moving elements is free, and a constant axis (stride 0) costs one element however
// long it is.
#pragma once

#include <optional>

#include "core/spec/graph.h"

namespace ulpfuzz {

struct View {
  Shape shape;
  Strides strides;
  std::int64_t offset = 0;

  [[nodiscard]] bool varies_along(std::size_t axis) const {
    return shape[axis] != 1 && (strides[axis] != 0 || shape[axis] == 0);
  }

  [[nodiscard]] bool is_uniform() const {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      if (varies_along(axis)) return false;
    }
    return true;
  }
};

inline View contiguous_view(const Shape& shape) { return {shape, contiguous_strides(shape), 0}; }

inline View broadcast_view(const View& x, const Shape& wider) {
  View view{wider, Strides(wider.size()), x.offset};
  const std::size_t added = wider.size() - x.shape.size();
  for (std::size_t axis = 0; axis < x.shape.size(); ++axis)
    view.strides[added + axis] = x.shape[axis] == 1 ? 0 : x.strides[axis];
  return view;
}

// Returns nothing if the elements must be copied first.
inline std::optional<View> reshaped_view(const View& x, const Shape& shape) {
  View view{shape, Strides(shape.size()), x.offset};
  if (x.is_uniform() || element_count(shape) == 0) return view;
  // No copy is needed if the reshape only adds or removes axes of size 1.
  std::size_t from = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    while (x.shape[from] == 1) ++from;
    if (x.shape[from] != shape[axis]) {
      if (x.strides != contiguous_strides(x.shape)) return std::nullopt;
      return View{shape, contiguous_strides(shape), x.offset};
    }
    view.strides[axis] = x.strides[from++];
  }
  return view;
}

// Whether the primitive only changes a view. A reshape is not among them, since it may copy.
inline bool is_view(Primitive primitive) {
  return primitive >= Primitive::kPermute && primitive <= Primitive::kWindows;
}

// The node's primitive must be a view.
inline View viewed(const Node& node, const View& x) {
  if (node.primitive == Primitive::kBroadcast) return broadcast_view(x, node.shape);
  View view{node.shape, x.strides, x.offset};
  if (node.primitive == Primitive::kPermute) {
    for (std::size_t axis = 0; axis < x.shape.size(); ++axis)
      view.strides[axis] = x.strides[node.attributes[0][axis]];
  } else if (node.primitive == Primitive::kSlice) {
    view.offset += node.attribute(1) * x.strides[node.attribute(0)];
    view.strides[node.attribute(0)] *= node.attribute(3);
  } else {
    view.strides.push_back(x.strides[node.attribute(0)] * node.attribute(3));
    view.strides[node.attribute(0)] *= node.attribute(2);
  }
  return view;
}

// The common shape of views that have been broadcast, with size 1 on each axis along which none varies.
template <class Views>
Shape varying_shape(const Views& operands) {
  Shape shape = operands[0].shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto varies = [&](const View& operand) { return operand.varies_along(axis); };
    if (std::none_of(operands.begin(), operands.end(), varies)) shape[axis] = 1;
  }
  return shape;
}

}  // namespace ulpfuzz
