#include "engine/trace/tensor_values.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <fstream>
#include <numbers>

#include "core/base/error.h"
#include "core/cases/random.h"
#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

Extended usual_value(const Spread& spread, DType dtype, Random& random) {
  if (!is_inexact(dtype)) return std::floor(spread.low + (spread.high - spread.low + 1) * random.unit());
  const Extended normal =
      std::sqrt(-2 * std::log(1 - random.unit())) * std::cos(2 * std::numbers::pi * random.unit());
  Extended value = spread.middle + spread.width * normal;
  if (value < spread.low || value > spread.high)
    value = spread.low + (spread.high - spread.low) * random.unit();
  return std::clamp(value, -format_of(dtype).max, format_of(dtype).max);
}

Number drawn_like(const Spread& spread, DType dtype, Random& random) {
  double left = random.unit();
  for (const auto& [value, share] : spread.special) {
    if ((left -= share) < 0) return {value};
  }
  return {usual_value(spread, dtype, random),
          kind_of(dtype) == Kind::kComplex ? usual_value(spread, dtype, random) : 0};
}

// Strides under which two elements have the same offset only if they share memory in the layout.
Strides strides_of_identity(const RecordedTensor& recorded) {
  Shape stored = recorded.shape;
  std::vector<std::pair<std::int64_t, std::int64_t>> axes;
  for (std::size_t i = 0; i < stored.size(); ++i) {
    if (recorded.layout.strides[i] == 0) stored[i] = 1;
    if (stored[i] > 1) axes.emplace_back(recorded.layout.strides[i], stored[i]);
  }
  std::sort(axes.begin(), axes.end());
  std::int64_t reach = 0;
  for (const auto& [stride, size] : axes) {
    if (stride <= reach) return recorded.layout.strides;
    reach += stride * (size - 1);
  }
  Strides strides = contiguous_strides(stored);
  for (std::size_t i = 0; i < stored.size(); ++i) strides[i] *= stored[i] == recorded.shape[i] ? 1 : 0;
  return strides;
}

}  // namespace

Tensor stand_in(const RecordedTensor& recorded, std::uint64_t seed, std::int64_t length) {
  Random random(seed);
  Tensor period = filled(recorded.dtype, {length}, {});
  for (std::int64_t i = 0; i < length; ++i)
    period.set(i, drawn_like(recorded.spread, recorded.dtype, random));
  Tensor tensor = repeated(period, length, recorded.shape);
  const Strides strides = strides_of_identity(recorded);
  if (strides == contiguous_strides(tensor.shape)) return tensor;
  const std::size_t size = size_of(tensor.dtype);
  std::byte* next = tensor.bytes.data();
  walk(tensor.shape, strides, 0,
       [&](std::int64_t at) { next = std::copy_n(period.address(at % length), size, next); });
  return tensor;
}

Tensor values_of(const RecordedTensor& recorded, const Recording& recording, std::uint64_t seed) {
  if (!recorded.at) return stand_in(recorded, seed);
  Tensor tensor{recorded.dtype, recorded.shape};
  tensor.bytes.resize(element_count(tensor.shape) * size_of(tensor.dtype));
  std::ifstream file(recording.values, std::ios::binary);
  if (!file.seekg(*recorded.at).read(reinterpret_cast<char*>(tensor.bytes.data()), std::ssize(tensor.bytes)))
    throw UserError(
        fmt::format("{} is missing or cut short; keep it beside its recording", recording.values.string()));
  return tensor;
}

Tensor converted(Tensor tensor, DType dtype) {
  if (tensor.dtype == dtype) return tensor;
  Tensor result = filled(dtype, tensor.shape, {});
  for (std::int64_t i = 0; i < tensor.count(); ++i) result.set(i, tensor.at(i));
  return result;
}

}  // namespace ulpfuzz
