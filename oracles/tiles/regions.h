// Finds the part of a result whose errors are furthest past the baseline's. An element's score is its squared
// error over the baseline's variance, so a sound result's scores have a mean of at most 1 in every region.
#pragma once

#include <cmath>
#include <optional>

#include "core/program/box.h"

namespace ulpfuzz::tiles {

struct Region {
  Box box;
  // These two are over the elements that have a score.
  double scores = 0;
  double count = 0;
  // The highest score, its row-major position in the result, and the true value there.
  double top_score = 0;
  std::int64_t top_place = 0;
  double top_truth = 0;

  // The root mean square of the errors, in units of the baseline's.
  [[nodiscard]] double times() const { return std::sqrt(scores / count); }
};

// Sums the scores over the whole result, each row, each column, each block and the hull of the outliers.
class Regions {
 public:
  explicit Regions(const Shape& whole);

  // The arrays have a tile's elements in row-major order. A negative score stands for none.
  void take(const Box& box, const double* scores, const double* truths);
  void merge(const Regions& other);

  // Returns the region that is furthest past its limit, if any is.
  [[nodiscard]] std::optional<Region> worst() const;

 private:
  Shape shape_;
  Region whole_;
  std::optional<Region> outliers_;
  // The worst of the rows, columns and blocks that are past their limit.
  std::optional<Region> part_;
};

}  // namespace ulpfuzz::tiles
