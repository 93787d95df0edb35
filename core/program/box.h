// A box is the part of an array that has one range of coordinates on each axis.
#pragma once

#include <algorithm>

#include "core/program/shape.h"

namespace ulpfuzz {

struct Box {
  Index start;
  Shape shape;

  [[nodiscard]] std::int64_t end(std::size_t axis) const { return start[axis] + shape[axis]; }
  void set(std::size_t axis, std::int64_t first, std::int64_t count) {
    start[axis] = first;
    shape[axis] = count;
  }
  // Grows until it holds `other` too.
  void include(const Box& other) {
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const std::int64_t first = std::min(start[axis], other.start[axis]);
      set(axis, first, std::max(end(axis), other.end(axis)) - first);
    }
  }
  // The position of the first element, in an array with these strides.
  [[nodiscard]] std::int64_t offset(const Strides& strides) const {
    std::int64_t position = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis) position += start[axis] * strides[axis];
    return position;
  }
  bool operator==(const Box&) const = default;
};

inline Box whole_box(const Shape& shape) { return {Index(shape.size()), shape}; }
inline Box element_box(const Index& index) { return {index, Shape(index.size(), 1)}; }

}  // namespace ulpfuzz
