#include "backends/arena.h"

#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

namespace ulpfuzz {
namespace {

// Keeps the progress mark a page away from a write that runs off the front of the first operand.
constexpr std::size_t kHeaderBytes = 4096;

// Calls `visit(flat, position)` for each element, with its place in the region.
template <class Visit>
void walk_region(const Operand& operand, Visit visit) {
  std::int64_t flat = 0;
  walk(operand.tensor->shape, operand.layout.strides,
       guard_count(operand.tensor->dtype) + operand.layout.offset,
       [&](std::int64_t position) { visit(flat++, position); });
}

bool is_dense(const Operand& operand) {
  return operand.layout.strides == contiguous_strides(operand.tensor->shape);
}

std::size_t first_byte(const Operand& operand) {
  return kGuardBytes + operand.layout.offset * size_of(operand.tensor->dtype);
}

// Copies the operand's elements from one image of its region to another.
void copy_elements(const Operand& operand, const std::byte* from, std::byte* to) {
  const std::size_t size = size_of(operand.tensor->dtype);
  if (is_dense(operand)) {
    std::memcpy(to + first_byte(operand), from + first_byte(operand), operand.tensor->bytes.size());
    return;
  }
  walk_region(operand,
              [&](std::int64_t, std::int64_t at) { std::memcpy(to + at * size, from + at * size, size); });
}

void write_elements(const Operand& operand, std::byte* to) {
  const Tensor& tensor = *operand.tensor;
  const std::size_t size = size_of(tensor.dtype);
  if (is_dense(operand)) {
    std::copy(tensor.bytes.begin(), tensor.bytes.end(), to + first_byte(operand));
    return;
  }
  walk_region(operand, [&](std::int64_t flat, std::int64_t position) {
    std::memcpy(to + position * size, tensor.address(flat), size);
  });
}

// Calls `visit(index, operand)` for each operand in the owner's storage.
template <class Visit>
void for_each_view(const Program& program, int owner, Visit visit) {
  for (int i = owner; i < std::ssize(program.operands); ++i) {
    if (storage_owner(program, i) == owner) visit(i, program.operands[i]);
  }
}

// Writes a region as it is before the program runs: the operands' values, and the guard value everywhere
// else.
void write_image(const Program& program, int owner, std::int64_t count, std::byte* to) {
  const DType dtype = program.operands[owner].tensor->dtype;
  fill_bytes(dtype, guard_of(dtype), to, count);
  for_each_view(program, owner, [&](int, const Operand& operand) { write_elements(operand, to); });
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

std::vector<Region> Arena::place(const Program& program) {
  std::vector<Region> regions;
  for (int i = 0; i < std::ssize(program.operands); ++i) {
    if (const int owner = storage_owner(program, i); owner != i) {
      regions.push_back(regions[owner]);
      continue;
    }
    const DType dtype = program.operands[i].tensor->dtype;
    const std::size_t stored = storage_count(program, i) * size_of(dtype);
    const std::size_t bytes = (stored + 63) / 64 * 64 + 2 * kGuardBytes;
    // The generator's limits keep a batch far below this.
    if (used_ + bytes > size_) std::abort();
    regions.push_back({used_, static_cast<std::int64_t>(bytes / size_of(dtype))});
    write_image(program, i, regions.back().count, base_ + used_);
    used_ += bytes;
  }
  return regions;
}

std::vector<Damage> Arena::damage(const Program& program, const std::vector<Region>& regions) const {
  std::vector<Damage> found;
  std::vector<std::byte> image;
  for (int i = 0; i < std::ssize(regions); ++i) {
    if (storage_owner(program, i) != i) continue;
    const DType dtype = program.operands[i].tensor->dtype;
    const std::size_t size = size_of(dtype);
    const std::byte* now = base_ + regions[i].start;
    image.resize(regions[i].count * size);
    write_image(program, i, regions[i].count, image.data());
    for_each_view(program, i, [&](int, const Operand& operand) {
      if (operand.is_written) copy_elements(operand, now, image.data());
    });
    if (std::memcmp(image.data(), now, image.size()) == 0) continue;
    const auto position = (std::mismatch(image.begin(), image.end(), now).first - image.begin()) /
                          static_cast<std::int64_t>(size);
    Damage damage{i, position - guard_count(dtype)};
    for_each_view(program, i, [&](int index, const Operand& operand) {
      walk_region(operand, [&](std::int64_t, std::int64_t at) {
        if (at == position) damage = {index, damage.position, true};
      });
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
