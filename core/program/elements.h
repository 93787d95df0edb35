// Converts many elements at once. The results are those of `load` and `store`, which cost several times as
// much for each element.
#pragma once

#include <span>

#include "core/program/tensor.h"

namespace ulpfuzz {

// Converting this many elements at a time keeps their doubles in the first cache.
inline constexpr std::size_t kElementBlock = 256;

// A tensor whose bytes are all zero.
Tensor zeroed(DType dtype, const Shape& shape);

// Whether a double holds every value of the dtype, or of each of its parts.
inline bool fits_double(DType dtype) { return is_inexact(dtype) || format_of(dtype).max < 0x1p53L; }

// In all three, `dtype` is not complex. A complex tensor is converted as twice as many parts.
void load_values(DType dtype, const std::byte* from, std::span<double> values);
void store_values(DType dtype, std::span<const double> values, std::byte* to);
void store_values(DType dtype, std::span<const Extended> values, std::byte* to);

}  // namespace ulpfuzz
