#include "oracles/tiles/rows.h"

namespace ulpfuzz::tiles {
namespace {

// The doubles in a line of the cache.
constexpr std::int64_t kLine = 8;

}  // namespace

View along(const View& view, const std::vector<std::int64_t>& axes) {
  View part;
  for (const std::int64_t axis : axes) {
    part.shape.push_back(view.shape[axis]);
    part.strides.push_back(view.strides[axis]);
  }
  return coalesced(part);
}

std::vector<std::int64_t> positions_in(const View& view, std::int64_t first, std::int64_t count) {
  std::vector<std::int64_t> positions(count);
  for (std::int64_t done = 0; done < count;) {
    const Index index = unflatten(first + done, view.shape);
    std::int64_t position = view.offset + element_box(index).offset(view.strides);
    const std::int64_t end = std::min(count, done + view.shape.back() - index.back());
    for (; done < end; ++done, position += view.strides.back()) positions[done] = position;
  }
  return positions;
}

void gather(const double* from, const std::vector<std::int64_t>& rows,
            const std::vector<std::int64_t>& columns, double* to) {
  const std::int64_t width = std::ssize(columns);
  const auto leaves_gap = [](std::int64_t a, std::int64_t b) { return b != a + 1; };
  if (std::ranges::adjacent_find(columns, leaves_gap) == columns.end()) {
    for (const std::int64_t row : rows) to = std::copy_n(from + row + columns.front(), width, to);
    return;
  }
  // A transposition goes a few rows at a time, which then share the lines that they read.
  for (std::int64_t top = 0; top < std::ssize(rows); top += kLine) {
    const std::int64_t height = std::min(kLine, std::ssize(rows) - top);
    for (std::int64_t column = 0; column < width; ++column) {
      for (std::int64_t row = top; row < top + height; ++row)
        to[row * width + column] = from[rows[row] + columns[column]];
    }
  }
}

void for_each_line(
    const Tile& tile, const std::vector<std::int64_t>& axes,
    const std::function<void(std::int64_t row, std::int64_t first, Run run, int count)>& visit) {
  constexpr std::int64_t kHeight = 2 * kLine;
  // The rows of the copy are not a power of two apart, or they would compete for the same lines of the cache.
  constexpr std::int64_t kWidth = kRun - kLine;
  std::vector<std::int64_t> others;
  for (std::int64_t axis = 0; axis < std::ssize(tile.shape); ++axis) {
    if (std::ranges::count(axes, axis) == 0) others.push_back(axis);
  }
  View starts = along(tile, others);
  starts.offset = tile.offset;
  const View line = along(tile, axes);
  const std::int64_t length = element_count(line.shape);
  const bool is_consecutive = line.shape.size() == 1 && line.strides[0] == 1;
  const Tile copy = new_tile({kHeight, kRun}, false);
  std::fill_n(copy.bounds.get(), kRun, 0);
  const double* zeros = copy.bounds.get();
  const auto run_at = [&](const Tile& from, std::int64_t at) {
    return tile.is_exact() ? Run{&from.values[at], zeros, zeros}
                           : Run{&from.values[at], &from.bounds[at], &from.variances[at]};
  };
  std::vector<std::int64_t> columns;
  for (std::int64_t top = 0; top < element_count(starts.shape); top += kHeight) {
    const auto rows = positions_in(starts, top, std::min(kHeight, element_count(starts.shape) - top));
    for (std::int64_t row = 0; row < std::ssize(rows) && is_consecutive; ++row) {
      for_each_run(length, [&](std::int64_t first, int count) {
        visit(top + row, first, run_at(tile, rows[row] + first), count);
      });
    }
    for (std::int64_t first = 0; first < length && !is_consecutive; first += kWidth) {
      const std::int64_t count = std::min(kWidth, length - first);
      if (top == 0 || length > kWidth) columns = positions_in(line, first, count);
      gather(tile.values.get(), rows, columns, copy.values.get());
      if (!tile.is_exact()) {
        gather(tile.bounds.get(), rows, columns, copy.bounds.get());
        gather(tile.variances.get(), rows, columns, copy.variances.get());
      }
      for (std::int64_t row = 0; row < std::ssize(rows); ++row)
        visit(top + row, first, run_at(copy, row * count), static_cast<int>(count));
    }
  }
}

}  // namespace ulpfuzz::tiles
