// A sweep's errors, binned by input. One real argument has 65,536 cells, in the order of its values. A
// complex argument, or the real parts of two arguments, has a grid of 128 by 128 cells.
#pragma once

#include <optional>
#include <vector>

#include "engine/sweep/screening.h"
#include "tolerance/element.h"

namespace ulpfuzz {

struct Judged {
  Point point;
  Number observed;
  Number expected;
  // Infinite for a result of the wrong class.
  double ulps = 0;
  Outcome outcome = Outcome::kPass;
};

// A box around neighbouring cells whose worst inputs have the same outcome.
struct ErrorRange {
  std::array<double, 2> low;
  std::array<double, 2> high;
  Judged worst;
  // The input whose true result is nearest to 1. It ranks the range, since the worst is often an extreme.
  Judged plainest;
};

class ErrorMap {
 public:
  static constexpr int kSide = 128;

  struct Cell {
    // Negative where no input was decided.
    double ulps = -1;
    // The box around the cell's inputs that have its worst outcome, if that outcome is suspect or fail.
    std::optional<ErrorRange> range;
  };

  explicit ErrorMap(const Subject& subject);

  void add(const Judged& judged);
  void add(const ErrorMap& other);

  [[nodiscard]] bool has_one_axis() const { return has_one_axis_; }
  [[nodiscard]] DType axis_dtype() const { return real_dtype(dtype_); }
  // With two axes, the cells are in rows, one for each value of the second axis.
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }
  // The largest error among results of the right class.
  [[nodiscard]] const std::optional<Judged>& worst() const { return worst_; }
  [[nodiscard]] std::vector<ErrorRange> ranges(Outcome outcome) const;

 private:
  [[nodiscard]] std::vector<std::size_t> neighbours_of(std::size_t cell) const;
  void add_if_worst(const Judged& judged);

  DType dtype_;
  bool has_one_axis_;
  bool has_two_arguments_;
  std::vector<Cell> cells_;
  std::optional<Judged> worst_;
};

}  // namespace ulpfuzz
