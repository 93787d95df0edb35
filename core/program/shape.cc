#include "core/program/shape.h"

#include <algorithm>
#include <limits>

namespace ulpfuzz {

std::int64_t element_count(const Shape& shape) {
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (__builtin_mul_overflow(count, size, &count)) count = std::numeric_limits<std::int64_t>::max();
  }
  return count;
}

bool is_addressable(const Shape& shape) {
  std::int64_t room = std::int64_t{1} << 56;
  for (const std::int64_t size : shape) {
    if (size < 0 || size > room) return false;
    room /= std::max<std::int64_t>(size, 1);
  }
  return true;
}

Strides contiguous_strides(const Shape& shape) {
  Strides strides(shape.size(), 1);
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    strides[axis - 1] = strides[axis] * std::max<std::int64_t>(shape[axis], 1);
  }
  return strides;
}

std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (std::size_t i = 0; i < shorter.size(); ++i) {
    std::int64_t& size = result[result.size() - shorter.size() + i];
    if (size == 1) size = shorter[i];
    if (shorter[i] != 1 && shorter[i] != size) return std::nullopt;
  }
  return result;
}

Index unflatten(std::int64_t flat, const Shape& shape) {
  Index index(shape.size());
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

std::int64_t wrapped_position(const Index& index, const Shape& shape) {
  std::int64_t position = 0;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const std::size_t from_end = shape.size() - axis;
    const std::int64_t coordinate = from_end <= index.size() ? index[index.size() - from_end] : 0;
    position = position * shape[axis] + coordinate % shape[axis];
  }
  return position;
}

}  // namespace ulpfuzz
