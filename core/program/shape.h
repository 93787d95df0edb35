// Shapes, strides, and walking over them.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "core/program/small_vector.h"

namespace ulpfuzz {

// Few tensors, and few steps of a formula, have more axes than this.
using Integers = SmallVector<std::int64_t, 6>;
using Shape = Integers;
using Strides = Integers;
using Index = Integers;

// Saturates at the largest int64.
std::int64_t element_count(const Shape& shape);
// No size is negative, and no stride in bytes overflows. An empty tensor's other axes can be far longer than
// a full one's.
bool is_addressable(const Shape& shape);
Strides contiguous_strides(const Shape& shape);
// Empty where the shapes do not broadcast.
std::optional<Shape> broadcast_shapes(const Shape& a, const Shape& b);
// The coordinates of the element at row-major position `flat`.
Index unflatten(std::int64_t flat, const Shape& shape);
// The row-major position of `index` aligned to the last axes of `shape`, each coordinate wrapped to fit.
std::int64_t wrapped_position(const Index& index, const Shape& shape);

// Calls `visit(offsets)` for each element of `shape` in row-major order, with one offset for each set of
// strides.
template <std::size_t kCount, class Visit>
void walk(const Shape& shape, const std::array<const Strides*, kCount>& strides,
          std::array<std::int64_t, kCount> offsets, Visit&& visit) {
  const std::int64_t count = element_count(shape);
  Index index(shape.size());
  for (std::int64_t done = 0; done < count; ++done) {
    visit(offsets);
    for (std::size_t axis = shape.size(); axis-- > 0;) {
      const bool carries = ++index[axis] == shape[axis];
      const std::int64_t steps = carries ? 1 - shape[axis] : 1;
      for (std::size_t i = 0; i < kCount; ++i) offsets[i] += steps * (*strides[i])[axis];
      if (!carries) break;
      index[axis] = 0;
    }
  }
}

template <class Visit>
void walk(const Shape& shape, const Strides& strides, std::int64_t offset, Visit&& visit) {
  walk<1>(shape, {&strides}, {offset}, [&](const std::array<std::int64_t, 1>& at) { visit(at[0]); });
}

}  // namespace ulpfuzz
