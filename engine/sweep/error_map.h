// A sweep's errors, by where their inputs lie. One real argument has 65,536 cells in the order of its values.
// A complex one, or the real parts of two, have 128 by 128.
#pragma once

#include <optional>
#include <vector>

#include "engine/sweep/screening.h"
#include "tolerance/fit.h"

namespace ulpfuzz {

struct Judged {
  Point point;
  Number observed;
  Number expected;
  // Infinite for a result of the wrong class.
  double ulps = 0;
  Fit fit = Fit::kPass;
};

// A box around neighbouring inputs that all have one verdict at worst.
struct ErrorRange {
  std::array<double, 2> low;
  std::array<double, 2> high;
  Judged worst;
  // The one whose true result is nearest to 1. It ranks the range, since the worst is often at an extreme.
  Judged plainest;
};

class ErrorMap {
 public:
  static constexpr int kSide = 128;

  struct Cell {
    // Negative where no input was decided.
    double ulps = -1;
    // Of its inputs with the worst verdict, if that is suspect or fail.
    std::optional<ErrorRange> range;
  };

  explicit ErrorMap(const Subject& subject);

  void add(const Judged& judged);
  void add(const ErrorMap& other);

  [[nodiscard]] bool has_one_axis() const { return has_one_axis_; }
  [[nodiscard]] DType axis_dtype() const { return real_dtype(dtype_); }
  // With two axes, row by row of the second.
  [[nodiscard]] const std::vector<Cell>& cells() const { return cells_; }
  // The largest error of the right class.
  [[nodiscard]] const std::optional<Judged>& worst() const { return worst_; }
  [[nodiscard]] std::vector<ErrorRange> ranges(Fit fit) const;

 private:
  [[nodiscard]] std::array<double, 2> coordinates_of(const Point& point) const;
  [[nodiscard]] std::vector<std::size_t> neighbours_of(std::size_t cell) const;
  void add_if_worst(const Judged& judged);

  DType dtype_;
  bool has_one_axis_;
  bool has_two_arguments_;
  std::vector<Cell> cells_;
  std::optional<Judged> worst_;
};

}  // namespace ulpfuzz
