#include "oracles/tiles/vectors.h"

#include <utility>
#include "oracles/tiles/regions.h"

#include "tolerance/baseline.h"

namespace ulpfuzz::tiles {
namespace {

// The side of a block. Kernels' own tiles are multiples of it.
constexpr std::int64_t kBlock = 16;

// Returns how far a sum of scores is past its limit. Among regions that overlap, this is highest for the one
// that holds most of the fault and least else.
double excess(double scores, double count, bool is_whole) {
  if (count == 0) return 0;
  const double limit = baseline_limit(count, is_whole);
  return scores - count * limit * limit;
}

double excess_of_part(const std::optional<Region>& part) {
  return part ? excess(part->scores, part->count, false) : 0;
}

struct Tally {
  double scores = 0;
  double count = 0;
  double top = 0;
};

ULPFUZZ_FOR_EACH_WIDTH Tally add_row(const double* scores, std::int64_t width,
                                     double* __restrict column_scores, double* __restrict column_counts) {
  double total = 0;
  double count = 0;
  double top = 0;
#pragma omp simd reduction(+ : total, count) reduction(max : top)
  for (std::int64_t i = 0; i < width; ++i) {
    const double score = greater(scores[i], 0);
    const double has_score = scores[i] < 0 ? 0 : 1;
    column_scores[i] += score;
    column_counts[i] += has_score;
    total += score;
    count += has_score;
    top = greater(top, score);
  }
  return {total, count, top};
}

// A tile as a matrix, whose columns run along the last axis that has more than one element.
struct Matrix {
  const Box& box;
  const Shape& whole;
  const double* scores;
  const double* truths;
  std::int64_t width = 1;

  [[nodiscard]] Index index_of(std::int64_t flat) const {
    Index index = unflatten(flat, box.shape);
    for (std::size_t axis = 0; axis < index.size(); ++axis) index[axis] += box.start[axis];
    return index;
  }

  // `rows` and `columns` are each a start and an end.
  [[nodiscard]] Region region(std::array<std::int64_t, 2> rows, std::array<std::int64_t, 2> columns) const {
    Region made{element_box(index_of(rows[0] * width + columns[0]))};
    std::int64_t top = 0;
    for (std::int64_t row = rows[0]; row < rows[1]; ++row) {
      made.box.include(element_box(index_of(row * width + columns[1] - 1)));
      for (std::int64_t at = row * width + columns[0]; at < row * width + columns[1]; ++at) {
        if (scores[at] < 0) continue;
        made.scores += scores[at];
        ++made.count;
        if (scores[at] > made.top_score) made.top_score = scores[top = at];
      }
    }
    set_top(made, top);
    return made;
  }

  void set_top(Region& region, std::int64_t flat) const {
    region.top_score = scores[flat];
    region.top_place = wrapped_position(index_of(flat), whole);
    region.top_truth = truths[flat];
  }
};

void add(Region& to, const Region& more) {
  to.box.include(more.box);
  to.scores += more.scores;
  to.count += more.count;
  if (more.top_score <= to.top_score) return;
  to.top_score = more.top_score;
  to.top_place = more.top_place;
  to.top_truth = more.top_truth;
}

void add(std::optional<Region>& to, const std::optional<Region>& more) {
  if (to && more) add(*to, *more);
  if (!to) to = more;
}

}  // namespace

Regions::Regions(const Shape& whole) : shape_(whole), whole_{whole_box(whole)} {}

void Regions::take(const Box& box, const double* scores, const double* truths) {
  Matrix matrix{box, shape_, scores, truths};
  for (const std::int64_t size : box.shape) matrix.width = size > 1 ? size : matrix.width;
  const std::int64_t width = matrix.width;
  const std::int64_t height = element_count(box.shape) / width;
  double most = excess_of_part(part_);
  const auto offer = [&](double total, double count, std::array<std::int64_t, 2> rows,
                         std::array<std::int64_t, 2> columns) {
    // The first test is cheap, and no limit is under 1.
    if (total <= count || excess(total, count, false) <= most) return;
    most = excess(total, count, false);
    part_ = matrix.region(rows, columns);
  };
  const double outlier = std::pow(baseline_limit(1, false), 2);
  // A block of a tile with few rows is wider, so that it has as many elements.
  const std::int64_t block_width = kBlock * kBlock / std::min(kBlock, height);
  std::vector<double> sums(4 * width);
  double* band_scores = sums.data();
  double* band_counts = band_scores + width;
  double* column_scores = band_counts + width;
  double* column_counts = column_scores + width;
  for (std::int64_t top = 0; top < height; top += kBlock) {
    const std::int64_t bottom = std::min(top + kBlock, height);
    for (std::int64_t row = top; row < bottom; ++row) {
      const double* own = scores + row * width;
      const Tally tally = add_row(own, width, band_scores, band_counts);
      offer(tally.scores, tally.count, {row, row + 1}, {0, width});
      whole_.scores += tally.scores;
      whole_.count += tally.count;
      if (tally.top > whole_.top_score)
        matrix.set_top(whole_, std::find(own, own + width, tally.top) - scores);
      if (tally.top <= outlier) continue;
      const auto is_outlier = [&](double score) { return score > outlier; };
      const auto last =
          std::find_if(std::reverse_iterator(own + width), std::reverse_iterator(own), is_outlier);
      add(outliers_, matrix.region({row, row + 1},
                                   {std::find_if(own, own + width, is_outlier) - own, last.base() - own}));
    }
    for (std::int64_t left = 0; left < width; left += block_width) {
      const std::int64_t right = std::min(left + block_width, width);
      Tally block;
      for (std::int64_t column = left; column < right; ++column) {
        block.scores += band_scores[column];
        block.count += band_counts[column];
        column_scores[column] += std::exchange(band_scores[column], 0);
        column_counts[column] += std::exchange(band_counts[column], 0);
      }
      offer(block.scores, block.count, {top, bottom}, {left, right});
    }
  }
  for (std::int64_t column = 0; column < width; ++column)
    offer(column_scores[column], column_counts[column], {0, height}, {column, column + 1});
}

void Regions::merge(const Regions& other) {
  add(whole_, other.whole_);
  add(outliers_, other.outliers_);
  if (excess_of_part(other.part_) > excess_of_part(part_)) part_ = other.part_;
}

std::optional<Region> Regions::worst() const {
  std::optional<Region> part = excess_of_part(outliers_) > excess_of_part(part_) ? outliers_ : part_;
  // One outlier is past the limit of a single element, whatever lies beside it.
  if (outliers_ && excess_of_part(part) <= 0)
    part = {element_box(unflatten(whole_.top_place, shape_)),
            whole_.top_score,
            1,
            whole_.top_score,
            whole_.top_place,
            whole_.top_truth};
  if (excess(whole_.scores, whole_.count, true) > std::max(excess_of_part(part), 0.0)) return whole_;
  return excess_of_part(part) > 0 ? part : std::nullopt;
}

}  // namespace ulpfuzz::tiles
