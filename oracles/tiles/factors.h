// Reads the two operands of a sum of products as batches of matrices.
#pragma once

#include "oracles/tiles/rows.h"

namespace ulpfuzz::tiles {

// Each matrix of a factor has a row for each row or column of the result, and a column for each term.
struct Factor {
  Tile tile;
  View batches;
  View rows;
  View terms;

  [[nodiscard]] std::int64_t height() const { return element_count(rows.shape); }
};

struct Factors {
  Factor left;
  Factor right;
  // The result is stored by batch, then by the left factor's row, and then by the right factor's.
  View result;

  [[nodiscard]] std::int64_t batches() const { return element_count(left.batches.shape); }
  [[nodiscard]] std::int64_t terms() const { return element_count(left.terms.shape); }
  [[nodiscard]] std::int64_t area() const { return left.height() * right.height(); }
};

// If only one operand is exact, it becomes the right factor.
inline Factors factors_of(const Node& node, const Tile& first, const Tile& second) {
  const Shape full =
      broadcast_shapes(broadcast_shapes(first.shape, second.shape).value(), node.shape).value();
  const bool swaps = first.is_exact() && !second.is_exact();
  const Tile a = (swaps ? second : first).broadcast(full);
  const Tile b = (swaps ? first : second).broadcast(full);
  const std::vector<std::int64_t>& summed = node.attributes[0];
  // These are the axes of the batch, of the left factor alone, and of the right factor alone.
  std::array<std::vector<std::int64_t>, 3> kept;
  for (std::int64_t axis = 0; axis < std::ssize(full); ++axis) {
    if (std::ranges::count(summed, axis) == 0 && full[axis] > 1)
      kept[a.varies_along(axis) == b.varies_along(axis) ? 0 : a.varies_along(axis) ? 1 : 2].push_back(axis);
  }
  View result{node.shape, Strides(full.size())};
  std::int64_t stride = 1;
  for (auto group = kept.rbegin(); group != kept.rend(); ++group) {
    for (auto axis = group->rbegin(); axis != group->rend(); ++axis)
      result.strides[*axis] = std::exchange(stride, stride * full[*axis]);
  }
  return {{a, along(a, kept[0]), along(a, kept[1]), along(a, summed)},
          {b, along(b, kept[0]), along(b, kept[2]), along(b, summed)},
          std::move(result)};
}

// Some consecutive terms of each matrix of a factor in turn.
class Panel {
 public:
  // This is deep enough to amortise a pass over the result, and keeps a float32 sum of errors accurate.
  static constexpr std::int64_t kDepth = 512;

  explicit Panel(const Factor& factor)
      : factor_(factor),
        starts_(positions_in(factor.batches, 0, element_count(factor.batches.shape))),
        rows_(positions_in(factor.rows, 0, factor.height())),
        copy_(new_tile({factor.height(), std::min(kDepth, element_count(factor.terms.shape))},
                       factor.tile.is_exact())) {}

  void move_to(std::int64_t first_term, std::int64_t depth) {
    columns_ = positions_in(factor_.terms, first_term, depth);
  }

  // Returns a row-major matrix, which is valid until the next call.
  const Tile& of(std::int64_t batch) {
    const Tile& tile = factor_.tile;
    const std::int64_t start = tile.offset + starts_[batch];
    gather(&tile.values[start], rows_, columns_, copy_.values.get());
    if (!tile.is_exact()) {
      gather(&tile.bounds[start], rows_, columns_, copy_.bounds.get());
      gather(&tile.variances[start], rows_, columns_, copy_.variances.get());
    }
    return copy_;
  }

 private:
  const Factor& factor_;
  std::vector<std::int64_t> starts_;
  std::vector<std::int64_t> rows_;
  std::vector<std::int64_t> columns_;
  Tile copy_;
};

// Calls `visit(batch, left, right, depth)` for each pair of panels. The terms of a batch come in order.
template <class Visit>
void for_each_panel(const Factors& factors, Visit visit) {
  Panel left(factors.left);
  Panel right(factors.right);
  for (std::int64_t first = 0; first < factors.terms(); first += Panel::kDepth) {
    const std::int64_t depth = std::min(Panel::kDepth, factors.terms() - first);
    left.move_to(first, depth);
    right.move_to(first, depth);
    for (std::int64_t batch = 0; batch < factors.batches(); ++batch)
      visit(batch, left.of(batch), right.of(batch), static_cast<int>(depth));
  }
}

}  // namespace ulpfuzz::tiles
