// A tensor's values, and apart from them, where they lie in memory.
#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "core/program/shape.h"
#include "tolerance/format.h"

namespace ulpfuzz {

// Values in row-major order.
struct Tensor {
  DType dtype = DType::kFloat32;
  Shape shape;
  std::vector<std::byte> bytes;

  [[nodiscard]] std::int64_t count() const {
    return static_cast<std::int64_t>(bytes.size() / size_of(dtype));
  }
  [[nodiscard]] const std::byte* address(std::int64_t flat) const {
    return bytes.data() + flat * size_of(dtype);
  }
  [[nodiscard]] Number at(std::int64_t flat) const { return load(dtype, address(flat)); }
  void set(std::int64_t flat, Number value) { store(dtype, value, bytes.data() + flat * size_of(dtype)); }
  bool operator==(const Tensor&) const = default;
};

using SharedTensor = std::shared_ptr<const Tensor>;

Tensor filled(DType dtype, Shape shape, Number value);
// Writes `value` to `count` elements in a row.
void fill_bytes(DType dtype, Number value, std::byte* to, std::int64_t count);
// Whether the row-major values repeat every `period` elements.
bool repeats_every(const Tensor& tensor, std::int64_t period);
inline bool is_uniform(const Tensor& tensor) { return repeats_every(tensor, 1); }
// These periods are prime, so that no two rows or tiles nearby are equal. A reproducer writes the short one
// as a list of numbers.
inline constexpr std::int64_t kShortPeriod = 251;
inline constexpr std::int64_t kLongPeriod = 65'521;
// Returns a tensor of `shape` that repeats the first `period` elements of `start`.
Tensor repeated(const Tensor& start, std::int64_t period, Shape shape);

// In elements. Values must be equal along an axis whose stride is 0.
struct Layout {
  Strides strides;
  std::int64_t offset = 0;
  bool operator==(const Layout&) const = default;
};

inline Layout contiguous_layout(const Shape& shape) { return {contiguous_strides(shape), 0}; }
// Elements from the start of the storage to just past the last one that the layout reaches.
std::int64_t storage_count(const Shape& shape, const Layout& layout);
// Whether two elements share one place.
bool is_expanded(const Shape& shape, const Layout& layout);

}  // namespace ulpfuzz
