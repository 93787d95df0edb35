// A tile holds part of a node of a formula as three arrays of doubles: each element's value, its derived
// bound in one tier, and the variance of the baseline's error. An error that is NaN or infinite is unknown.
#pragma once

#include <memory>
#include <utility>

#include "core/program/box.h"
#include "core/program/tensor.h"
#include "oracles/reference/view.h"

namespace ulpfuzz::tiles {

using Buffer = std::shared_ptr<double[]>;

// A thread keeps the buffers that it frees, since fresh pages cost more than the arithmetic on them.
Buffer new_buffer(std::int64_t count);
void release_kept_buffers();

// What holds for every element of a tile.
struct Traits {
  // An implementation has already rounded its numbers to this format, if it is set.
  const Format* format = nullptr;
  // The values came from arithmetic, so an output may be rounded.
  bool is_rounded = false;
  // The values are exact integers.
  bool is_whole = false;
  // The values depend on a tensor of a narrow dtype.
  bool is_from_narrow = false;
  // Some element, here or in an earlier step, is past the range of its format.
  bool may_overflow = false;

  [[nodiscard]] bool fits(const Format& other) const {
    return format != nullptr && format->digits <= other.digits && format->max <= other.max &&
           format->min_subnormal >= other.min_subnormal;
  }
  // Keeps what also holds for `other`, and for a result that is made from both.
  void merge(const Traits& other);
};

struct Tile : View {
  Buffer values;
  // Both are null if every element is exact.
  Buffer bounds;
  Buffer variances;
  Traits traits;

  [[nodiscard]] bool is_exact() const { return !bounds; }
  [[nodiscard]] Tile seen_as(View view) const { return {std::move(view), values, bounds, variances, traits}; }
  [[nodiscard]] Tile broadcast(const Shape& wider) const { return seen_as(broadcast_view(*this, wider)); }
  [[nodiscard]] Tile part(const Box& box) const {
    return seen_as({box.shape, strides, offset + box.offset(strides)});
  }
};

// Returns a contiguous tile whose elements are not yet set.
Tile new_tile(const Shape& shape, bool is_exact);
// The tensor must be real. Throws TooCostly for an integer that a double cannot hold.
Tile tile_of(const Tensor& tensor, const Box& box);
// Copies the elements of `from` into a view of the same shape, which must have errors if `from` has.
void paste(const Tile& from, const Tile& to);
double largest_size(const Tile& tile);

// Loops work on this many elements at a time, so that a step's arrays stay in the first-level cache.
inline constexpr int kRun = 256;

// Consecutive elements. The errors of exact elements are zeros.
struct Run {
  const double* values;
  const double* bounds;
  const double* variances;
};
struct Results {
  double* values;
  double* bounds;
  double* variances;
};
// The tile must be contiguous, and have errors.
inline Results results_at(const Tile& tile, std::int64_t first) {
  return {&tile.values[first], &tile.bounds[first], &tile.variances[first]};
}

// Returns the same elements in the same order, on as few axes as possible, and on at least one.
View coalesced(const View& view);

// Calls `visit(position, length)` for each stretch of a view whose elements are consecutive, in row-major
// order.
template <class Visit>
void for_each_row(const View& view, Visit visit) {
  View rows = coalesced(view);
  const std::int64_t length = rows.strides.back() == 1 ? std::exchange(rows.shape.back(), 1) : 1;
  walk(rows.shape, rows.strides, rows.offset, [&](std::int64_t at) { visit(at, length); });
}

// Reads a tile's elements in row-major order, and copies them only where they are not consecutive.
class Reader {
 public:
  explicit Reader(const Tile& tile);
  // `count` is at most kRun. The run is valid until the next call.
  Run next(int count);

 private:
  void advance(std::int64_t count);

  const double* arrays_[3];
  int array_count_;
  View view_;
  Index index_;
  // The position whose element fills the copies, if one does.
  std::int64_t repeated_ = -1;
  alignas(64) double copies_[3][kRun];
};

// Calls `visit(first, count)` for each run of `total` elements.
template <class Visit>
void for_each_run(std::int64_t total, Visit visit) {
  for (std::int64_t first = 0; first < total; first += kRun)
    visit(first, static_cast<int>(std::min<std::int64_t>(kRun, total - first)));
}

}  // namespace ulpfuzz::tiles
