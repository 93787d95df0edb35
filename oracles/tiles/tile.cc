#include "oracles/tiles/tile.h"

#include <map>

#include "core/base/huge_pages.h"
#include "core/program/elements.h"
#include "oracles/reference/array.h"
#include "oracles/tiles/vectors.h"

namespace ulpfuzz::tiles {
namespace {

thread_local std::multimap<std::int64_t, std::unique_ptr<double[]>> kept_buffers;

constexpr double kZeros[kRun] = {};

ULPFUZZ_FOR_EACH_WIDTH double largest_in(const double* values, int count) {
  double most = 0;
#pragma omp simd reduction(max : most)
  for (int i = 0; i < count; ++i) most = greater(most, std::fabs(values[i]));
  return most;
}

}  // namespace

Buffer new_buffer(std::int64_t count) {
  std::unique_ptr<double[]> memory;
  if (const auto kept = kept_buffers.lower_bound(count);
      kept != kept_buffers.end() && kept->first <= 2 * count) {
    count = kept->first;
    memory = std::move(kept->second);
    kept_buffers.erase(kept);
  } else {
    memory = std::make_unique_for_overwrite<double[]>(count);
    advise_huge_pages(memory.get(), count * sizeof(double));
  }
  return {memory.release(), [count](double* freed) { kept_buffers.emplace(count, freed); }};
}

void release_kept_buffers() { kept_buffers.clear(); }

void Traits::merge(const Traits& other) {
  if (other.format == nullptr || !other.fits(format == nullptr ? *other.format : *format))
    format = other.format != nullptr && fits(*other.format) ? other.format : nullptr;
  is_rounded = is_rounded || other.is_rounded;
  is_whole = is_whole && other.is_whole;
  is_from_narrow = is_from_narrow || other.is_from_narrow;
  may_overflow = may_overflow || other.may_overflow;
}

Tile new_tile(const Shape& shape, bool is_exact) {
  const std::int64_t count = element_count(shape);
  return {contiguous_view(shape), new_buffer(count), is_exact ? nullptr : new_buffer(count),
          is_exact ? nullptr : new_buffer(count)};
}

Tile tile_of(const Tensor& tensor, const Box& box) {
  Tile tile = new_tile(box.shape, true);
  const Strides strides = contiguous_strides(tensor.shape);
  View rows = coalesced({box.shape, strides, box.offset(strides)});
  const std::int64_t length = rows.strides.back() == 1 ? std::exchange(rows.shape.back(), 1) : 1;
  double* next = tile.values.get();
  walk(rows.shape, rows.strides, rows.offset, [&](std::int64_t at) {
    load_values(tensor.dtype, tensor.address(at), {next, next + length});
    next += length;
  });
  if (size_of(tensor.dtype) == 8 && !is_inexact(tensor.dtype) && largest_size(tile) >= 0x1p53)
    throw TooCostly{};
  tile.traits = {.format = is_inexact(tensor.dtype) ? &format_of(tensor.dtype) : nullptr,
                 .is_whole = !is_inexact(tensor.dtype) ||
                             std::all_of(tile.values.get(), next,
                                         [](double x) { return std::fabs(x) < 0x1p53 && x == std::rint(x); }),
                 .is_from_narrow = is_narrow(tensor.dtype)};
  return tile;
}

void paste(const Tile& from, const Tile& to) {
  View rows = coalesced(to);
  const std::int64_t length = rows.strides.back() == 1 ? std::exchange(rows.shape.back(), 1) : 1;
  Reader reader(from);
  walk(rows.shape, rows.strides, rows.offset, [&](std::int64_t at) {
    for_each_run(length, [&](std::int64_t first, int count) {
      const Run run = reader.next(count);
      std::copy_n(run.values, count, &to.values[at + first]);
      if (to.is_exact()) return;
      std::copy_n(run.bounds, count, &to.bounds[at + first]);
      std::copy_n(run.variances, count, &to.variances[at + first]);
    });
  });
}

double largest_size(const Tile& tile) {
  const Tile values{{varying_shape(std::array{View(tile)}), tile.strides, tile.offset}, tile.values};
  Reader reader(values);
  double most = 0;
  for_each_run(element_count(values.shape), [&](std::int64_t /*first*/, int count) {
    most = std::max(most, largest_in(reader.next(count).values, count));
  });
  return most;
}

View coalesced(const View& view) {
  View merged{{1}, {0}, view.offset};
  for (std::size_t axis = 0; axis < view.shape.size(); ++axis) {
    if (view.shape[axis] == 1) continue;
    if (merged.shape.back() == 1 || merged.strides.back() == view.shape[axis] * view.strides[axis]) {
      merged.shape.back() *= view.shape[axis];
      merged.strides.back() = view.strides[axis];
    } else {
      merged.shape.push_back(view.shape[axis]);
      merged.strides.push_back(view.strides[axis]);
    }
  }
  return merged;
}

Reader::Reader(const Tile& tile)
    : arrays_{tile.values.get(), tile.bounds.get(), tile.variances.get()},
      array_count_(tile.is_exact() ? 1 : 3),
      view_(coalesced(tile)),
      index_(view_.shape.size()) {}

// The elements must be in one row.
void Reader::advance(std::int64_t count) {
  for (std::size_t axis = index_.size(); axis-- > 0; count = 1) {
    index_[axis] += count;
    view_.offset += count * view_.strides[axis];
    if (index_[axis] < view_.shape[axis]) return;
    view_.offset -= std::exchange(index_[axis], 0) * view_.strides[axis];
  }
}

Run Reader::next(int count) {
  const std::int64_t stride = view_.strides.back();
  const bool is_in_row = index_.back() + count <= view_.shape.back();
  const double* run[3] = {copies_[0], kZeros, kZeros};
  for (int i = 0; i < array_count_; ++i)
    run[i] = is_in_row && stride == 1 ? arrays_[i] + view_.offset : copies_[i];
  if (is_in_row && (stride == 1 || stride == 0)) {
    if (stride == 0 && std::exchange(repeated_, view_.offset) != view_.offset) {
      for (int i = 0; i < array_count_; ++i) std::fill_n(copies_[i], kRun, arrays_[i][view_.offset]);
    }
    advance(count);
    return {run[0], run[1], run[2]};
  }
  repeated_ = -1;
  for (std::int64_t done = 0; done < count;) {
    const std::int64_t length = std::min(count - done, view_.shape.back() - index_.back());
    for (int i = 0; i < array_count_; ++i) {
      const double* from = arrays_[i] + view_.offset;
      for (std::int64_t k = 0; k < length; ++k) copies_[i][done + k] = from[k * stride];
    }
    advance(length);
    done += length;
  }
  return {run[0], run[1], run[2]};
}

}  // namespace ulpfuzz::tiles
