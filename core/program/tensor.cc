#include "core/program/tensor.h"

#include <algorithm>
#include <cstring>

namespace ulpfuzz {

void fill_bytes(DType dtype, Number value, std::byte* to, std::int64_t count) {
  if (count == 0) return;
  const std::size_t total = static_cast<std::size_t>(count) * size_of(dtype);
  store(dtype, value, to);
  for (std::size_t done = size_of(dtype); done < total; done *= 2) {
    std::memcpy(to + done, to, std::min(done, total - done));
  }
}

Tensor filled(DType dtype, Shape shape, Number value) {
  const std::int64_t count = element_count(shape);
  Tensor tensor{dtype, std::move(shape),
                std::vector<std::byte>(static_cast<std::size_t>(count) * size_of(dtype))};
  fill_bytes(dtype, value, tensor.bytes.data(), count);
  return tensor;
}

bool repeats_every(const Tensor& tensor, std::int64_t period) {
  if (period >= tensor.count()) return true;
  const std::size_t shift = static_cast<std::size_t>(period) * size_of(tensor.dtype);
  return std::memcmp(tensor.bytes.data(), tensor.bytes.data() + shift, tensor.bytes.size() - shift) == 0;
}

Tensor repeated(const Tensor& start, std::int64_t period, Shape shape) {
  const std::size_t total = element_count(shape) * size_of(start.dtype);
  Tensor tensor{start.dtype, std::move(shape)};
  tensor.bytes.reserve(total);
  while (tensor.bytes.size() < total) {
    const std::size_t count = std::min(period * size_of(start.dtype), total - tensor.bytes.size());
    tensor.bytes.insert(tensor.bytes.end(), start.bytes.data(), start.bytes.data() + count);
  }
  return tensor;
}

std::int64_t storage_count(const Shape& shape, const Layout& layout) {
  if (element_count(shape) == 0) return layout.offset;
  std::int64_t last = layout.offset;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) last += (shape[axis] - 1) * layout.strides[axis];
  return last + 1;
}

bool is_expanded(const Shape& shape, const Layout& layout) {
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 1 && layout.strides[axis] == 0) return true;
  }
  return false;
}

}  // namespace ulpfuzz
