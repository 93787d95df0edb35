#include "engine/sweep/error_map.h"

#include <cmath>

#include "tolerance/format.h"

namespace ulpfuzz {
namespace {

constexpr int kOneAxisBits = 16;
constexpr int kTwoAxisBits = 7;

// Ties are broken by the input, so that the answer does not depend on how the jobs divided the work.
bool is_worse(const Judged& a, const Judged& b) {
  return a.ulps > b.ulps || (a.ulps == b.ulps && magnitude(a.point[0]) < magnitude(b.point[0]));
}

Extended remoteness(const Judged& judged) {
  const Extended size = magnitude(judged.expected);
  return std::isnan(size) ? kInfinity : std::max(size, 1 / size);
}

void widen(std::optional<ErrorRange>& range, const ErrorRange& more) {
  if (range && range->worst.outcome > more.worst.outcome) return;
  if (!range || range->worst.outcome < more.worst.outcome) range = more;
  for (const std::size_t axis : {0, 1}) {
    range->low[axis] = std::fmin(range->low[axis], more.low[axis]);
    range->high[axis] = std::fmax(range->high[axis], more.high[axis]);
  }
  if (is_worse(more.worst, range->worst)) range->worst = more.worst;
  if (remoteness(more.plainest) < remoteness(range->plainest)) range->plainest = more.plainest;
}

}  // namespace

ErrorMap::ErrorMap(const Subject& subject)
    : dtype_(subject.dtype()),
      has_one_axis_(subject.has_one_axis()),
      has_two_arguments_(subject.arity() == 2),
      cells_(has_one_axis_ ? 1U << kOneAxisBits : kSide * kSide) {}

void ErrorMap::add_if_worst(const Judged& judged) {
  if (std::isfinite(judged.ulps) && (!worst_ || is_worse(judged, *worst_))) worst_ = judged;
}

void ErrorMap::add(const Judged& judged) {
  const Point& point = judged.point;
  const std::array<double, 2> at = {static_cast<double>(point[0].re),
                                    static_cast<double>(has_two_arguments_ ? point[1].re : point[0].im)};
  const auto top_bits = [&](double value, int count) {
    return place_of(axis_dtype(), value) >> (8 * size_of(axis_dtype()) - count);
  };
  Cell& cell = cells_[has_one_axis_ ? top_bits(at[0], kOneAxisBits)
                                    : top_bits(at[1], kTwoAxisBits) * kSide + top_bits(at[0], kTwoAxisBits)];
  cell.ulps = std::max(cell.ulps, judged.ulps);
  if (judged.outcome >= Outcome::kSuspect) widen(cell.range, {at, at, judged, judged});
  add_if_worst(judged);
}

void ErrorMap::add(const ErrorMap& other) {
  for (std::size_t i = 0; i < cells_.size(); ++i) {
    cells_[i].ulps = std::max(cells_[i].ulps, other.cells_[i].ulps);
    if (other.cells_[i].range) widen(cells_[i].range, *other.cells_[i].range);
  }
  if (other.worst_) add_if_worst(*other.worst_);
}

std::vector<std::size_t> ErrorMap::neighbours_of(std::size_t cell) const {
  std::vector<std::size_t> near;
  if (has_one_axis_) {
    // Where a bug sets in, only some inputs fail. Gaps of up to a quarter of a binade are bridged.
    const int exponent_bits = static_cast<int>(8 * size_of(dtype_)) - format_of(dtype_).digits;
    const std::size_t reach = (std::size_t{1} << (kOneAxisBits - 1 - exponent_bits)) / 4;
    for (std::size_t i = cell + 1; i <= cell + reach && i < cells_.size(); ++i) near.push_back(i);
    return near;
  }
  const auto row = static_cast<int>(cell / kSide);
  const auto column = static_cast<int>(cell % kSide);
  for (int y = std::max(row - 1, 0); y <= std::min(row + 1, kSide - 1); ++y) {
    for (int x = std::max(column - 1, 0); x <= std::min(column + 1, kSide - 1); ++x)
      near.push_back(y * kSide + x);
  }
  return near;
}

std::vector<ErrorRange> ErrorMap::ranges(Outcome outcome) const {
  std::vector<bool> is_taken(cells_.size());
  const auto take = [&](std::size_t cell) {
    const bool is_wanted =
        !is_taken[cell] && cells_[cell].range && cells_[cell].range->worst.outcome == outcome;
    is_taken[cell] = is_taken[cell] || is_wanted;
    return is_wanted;
  };
  std::vector<ErrorRange> found;
  for (std::size_t seed = 0; seed < cells_.size(); ++seed) {
    if (!take(seed)) continue;
    std::optional<ErrorRange> range;
    for (std::vector<std::size_t> pending = {seed}; !pending.empty();) {
      const std::size_t cell = pending.back();
      pending.pop_back();
      widen(range, *cells_[cell].range);
      for (const std::size_t near : neighbours_of(cell)) {
        if (take(near)) pending.push_back(near);
      }
    }
    found.push_back(*range);
  }
  return found;
}

}  // namespace ulpfuzz
