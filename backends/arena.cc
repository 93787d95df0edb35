#include "backends/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace ulpfuzz {
namespace {

// Keeps the progress mark a page away from a write that runs off the front of the first buffer.
constexpr std::size_t kHeaderBytes = 4096;

// Calls `visit(flat, position)` for each element, with its place in the region.
template <class Visit>
void walk_region(const Buffer& buffer, Visit visit) {
  std::int64_t flat = 0;
  walk(buffer.tensor->shape, buffer.layout.strides, guard_count(buffer.tensor->dtype) + buffer.layout.offset,
       [&](std::int64_t position) { visit(flat++, position); });
}

bool is_dense(const Buffer& buffer) {
  return buffer.layout.strides == contiguous_strides(buffer.tensor->shape);
}

std::size_t first_byte(const Buffer& buffer) {
  return kGuardBytes + buffer.layout.offset * size_of(buffer.tensor->dtype);
}

void write_image(const Buffer& buffer, std::int64_t count, std::byte* to) {
  const Tensor& tensor = *buffer.tensor;
  const std::size_t size = size_of(tensor.dtype);
  fill_bytes(tensor.dtype, kSentinel, to, count);
  if (is_dense(buffer)) {
    std::copy(tensor.bytes.begin(), tensor.bytes.end(), to + first_byte(buffer));
    return;
  }
  walk_region(buffer, [&](std::int64_t flat, std::int64_t position) {
    std::memcpy(to + position * size, tensor.address(flat), size);
  });
}

}  // namespace

void Arena::clear() {
  // One long case would otherwise stay resident in every arena for the rest of the campaign.
  constexpr std::size_t kKeptBytes = std::size_t{8} << 20U;
  if (std::max(used_, read_up_to_) > kKeptBytes) madvise(base_ + kKeptBytes, size_ - kKeptBytes, MADV_REMOVE);
  used_ = kHeaderBytes;
  read_up_to_ = 0;
  std::atomic_ref(*reinterpret_cast<std::int64_t*>(base_)).store(-1);
}

std::int64_t Arena::started() const {
  return std::atomic_ref(*reinterpret_cast<std::int64_t*>(base_)).load();
}

std::vector<Region> Arena::place(const Call& call) {
  std::vector<Region> regions;
  for (const Buffer& buffer : call.buffers) {
    const DType dtype = buffer.tensor->dtype;
    const std::size_t stored = storage_count(buffer.tensor->shape, buffer.layout) * size_of(dtype);
    const std::size_t bytes = (stored + 63) / 64 * 64 + 2 * kGuardBytes;
    // The generator's limits keep a batch far below this.
    if (used_ + bytes > size_) std::abort();
    regions.push_back({used_, static_cast<std::int64_t>(bytes / size_of(dtype))});
    write_image(buffer, regions.back().count, base_ + used_);
    used_ += bytes;
  }
  return regions;
}

std::vector<Damage> Arena::damage(const Call& call, const std::vector<Region>& regions) const {
  std::vector<Damage> found;
  std::vector<std::byte> image;
  for (std::size_t i = 0; i < regions.size(); ++i) {
    const Buffer& buffer = call.buffers[i];
    const std::size_t size = size_of(buffer.tensor->dtype);
    const std::byte* now = base_ + regions[i].start;
    image.resize(regions[i].count * size);
    write_image(buffer, regions[i].count, image.data());
    if (buffer.is_written && is_dense(buffer)) {
      std::memcpy(image.data() + first_byte(buffer), now + first_byte(buffer), buffer.tensor->bytes.size());
    } else if (buffer.is_written) {
      walk_region(buffer, [&](std::int64_t, std::int64_t at) {
        std::memcpy(image.data() + at * size, now + at * size, size);
      });
    }
    if (std::memcmp(image.data(), now, image.size()) == 0) continue;
    const auto position = (std::mismatch(image.begin(), image.end(), now).first - image.begin()) /
                          static_cast<std::int64_t>(size);
    Damage damage{static_cast<int>(i), position - guard_count(buffer.tensor->dtype)};
    walk_region(buffer, [&](std::int64_t, std::int64_t at) {
      damage.is_inside_tensor = damage.is_inside_tensor || at == position;
    });
    found.push_back(damage);
  }
  return found;
}

std::span<const std::byte> Arena::bytes(std::size_t start, std::size_t size) const {
  if (start > size_ || size > size_ - start) return {};
  read_up_to_ = std::max(read_up_to_, start + size);
  return {base_ + start, size};
}

}  // namespace ulpfuzz
