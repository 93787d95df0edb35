// A sum of products is three matrix products. With c and d the constants of the sum's own error,
//
//   value    = sum a b
//   bound    = sum (c |a| + ea) |b| + (|a| + ea) eb
//   variance = sum (d a^2 + va) b^2 + (a^2 + va) vb
//
// Products of float32 and narrower numbers are exact in double. The errors need few digits, so their products
// are taken in float32, on rows that are scaled to its range.
#include "oracles/tiles/vectors.h"

#include "oracles/reference/along_axes.h"
#include "oracles/reference/step_arithmetic.h"
#include "oracles/tiles/factors.h"
#include "oracles/tiles/matrix_product.h"
#include "oracles/tiles/step.h"

namespace ulpfuzz::tiles {
namespace {

// A matrix product pays only if each element of a factor is used at least this often.
constexpr std::int64_t kLeastReuse = 4;
// A smaller share of a row's largest element is taken for zero, so that no product of two is subnormal.
constexpr double kLeastShare = 0x1p-60;

enum class Power : std::uint8_t { kSize, kSquare };

// Writes own * |x|^power + error * errors, over the row's largest such number, and returns that number.
ULPFUZZ_FOR_EACH_WIDTH double scale_row(const double* values, const double* errors, int count, Power power,
                                        double own, float* __restrict scaled) {
  double terms[Panel::kDepth];
  double most = 0;
#pragma omp simd reduction(max : most)
  for (int i = 0; i < count; ++i) {
    const double size = std::fabs(values[i]);
    terms[i] = own * size * (power == Power::kSquare ? size : 1) + errors[i];
    most = greater(most, terms[i]);
  }
  const double inverse = most > 0 ? 1 / most : 0;
#pragma omp simd
  for (int i = 0; i < count; ++i) {
    const double share = terms[i] * inverse;
    scaled[i] = static_cast<float>(share < kLeastShare ? 0 : share);
  }
  return most;
}

ULPFUZZ_FOR_EACH_WIDTH void add_scaled(float* products, double lost, double left_scale,
                                       const double* right_scales, std::int64_t count,
                                       double* __restrict to) {
#pragma omp simd
  for (std::int64_t i = 0; i < count; ++i) {
    to[i] += (products[i] + lost) * left_scale * right_scales[i];
    products[i] = 0;
  }
}

ULPFUZZ_FOR_EACH_WIDTH void add_inner_product(Run a, Run b, int count, double of_sizes, double of_squares,
                                              Results to) {
  double value = 0;
  double bound = 0;
  double variance = 0;
#pragma omp simd reduction(+ : value, bound, variance)
  for (int i = 0; i < count; ++i) {
    const double x = std::fabs(a.values[i]);
    const double y = std::fabs(b.values[i]);
    value += a.values[i] * b.values[i];
    bound += (of_sizes * x + a.bounds[i]) * y + (x + a.bounds[i]) * b.bounds[i];
    variance += (of_squares * x * x + a.variances[i]) * y * y + (x * x + a.variances[i]) * b.variances[i];
  }
  *to.values += value;
  *to.bounds += bound;
  *to.variances += variance;
}

Run row_of(const Tile& panel, std::int64_t row, int depth) {
  static constexpr double kNoErrors[Panel::kDepth] = {};
  const std::int64_t at = row * depth;
  return panel.is_exact() ? Run{&panel.values[at], kNoErrors, kNoErrors}
                          : Run{&panel.values[at], &panel.bounds[at], &panel.variances[at]};
}

// Adds up the products of two panels' errors.
class ErrorProducts {
 public:
  explicit ErrorProducts(const Factors& factors)
      : left_(factors.left.height()), right_(factors.right.height()), products_(factors.area()) {
    std::fill_n(products_.data, factors.area(), 0.0F);
  }

  // A term takes `own` times a factor's size or square, and its error if `has_errors`.
  struct Part {
    const Tile& panel;
    double own;
    bool has_errors;
  };

  // What is taken for zero leaves a bound too narrow, which only sends an element on to the scalar steps. It
  // must not leave a variance too small, so that gets the most that was lost.
  void add(Part left, Part right, int depth, Power power, double* to) {
    left_.fill(left, depth, power);
    right_.fill(right, depth, power);
    const std::int64_t width = std::ssize(right_.scales);
    multiply<float>(
        {left_.rows.data, right_.rows.data, products_.data, std::ssize(left_.scales), width, depth});
    const double lost = power == Power::kSquare ? depth * kLeastShare : 0;
    for (std::int64_t row = 0; row < std::ssize(left_.scales); ++row)
      add_scaled(products_.data + row * width, lost, left_.scales[row], right_.scales.data(), width,
                 to + row * width);
  }

 private:
  // Floats in a buffer that the thread keeps.
  struct Floats {
    explicit Floats(std::int64_t count)
        : memory(new_buffer(count / 2 + 1)), data(new (memory.get()) float[count]) {}
    Buffer memory;
    float* data;
  };

  struct Scaled {
    explicit Scaled(std::int64_t height) : rows(height * Panel::kDepth), scales(height) {}

    void fill(Part part, int depth, Power power) {
      const Tile values{{}, part.panel.values};
      for (std::int64_t row = 0; row < std::ssize(scales); ++row) {
        const Run run = row_of(part.has_errors ? part.panel : values, row, depth);
        scales[row] = scale_row(run.values, power == Power::kSize ? run.bounds : run.variances, depth, power,
                                part.own, rows.data + row * depth);
      }
    }

    Floats rows;
    std::vector<double> scales;
  };

  Scaled left_;
  Scaled right_;
  Floats products_;
};

// Returns the bound of a sum of `terms` products of exact factors, over the sum of their sizes.
double own_bound(const Step& step, std::int64_t terms) {
  const StepArithmetic precision = precision_of(step.node, step.model.profile);
  const Bounded<Extended> factor{1 + 0x1p-40L};
  ProductSum<Extended> sum(precision);
  sum.take(dot_term(factor, factor, precision), terms);
  return step.model.of(sum.result().error) / static_cast<double>(terms);
}

// A start is one more term.
void add_start(const Tile& start, const View& result, double of_sizes, double of_squares, const Tile& sums) {
  walk<2>(result.shape, {&result.strides, &start.strides}, {0, start.offset}, [&](const auto& at) {
    const double value = start.values[at[1]];
    sums.values[at[0]] += value;
    sums.bounds[at[0]] += of_sizes * std::fabs(value) + (start.is_exact() ? 0 : start.bounds[at[1]]);
    sums.variances[at[0]] += of_squares * value * value + (start.is_exact() ? 0 : start.variances[at[1]]);
  });
}

bool is_exact_product(const Step& step, std::int64_t terms) {
  if (!step.traits().is_whole) return false;
  const double a = largest_size(step.operands[0]);
  const double b = largest_size(step.operands[1]);
  const double start = step.operands.size() == 3 ? largest_size(step.operands[2]) : 0;
  const double size = a * b * static_cast<double>(terms) + start;
  const StepArithmetic precision = precision_of(step.node, step.model.profile);
  const Format& parts =
      half_precision_parts(precision, terms) > 0 ? format_of(precision.dtype) : precision.accumulator;
  const TensorCore* unit = tensor_core_for(precision);
  return step.holds_integers(size) && (unit == nullptr || size <= largest_exact_sum(*unit)) &&
         size * parts.unit_roundoff <= 1 &&
         (!precision.uses_tf32_units() || std::max(a, b) * kTf32.unit_roundoff <= 1);
}

}  // namespace

Tile sum_of_products(const Step& step) {
  const Factors factors = factors_of(step.node, step.operands[0], step.operands[1]);
  const std::int64_t terms = factors.terms() + std::ssize(step.operands) - 2;
  const bool is_exact = is_exact_product(step, terms);
  const double of_sizes = own_bound(step, terms);
  SumVariance variance =
      product_sum_variance(step.baseline_arithmetic(), terms, step.storage(), step.model.baseline);
  // Matrix units take narrow factors.
  for (const Factor* each : {&factors.left, &factors.right}) {
    if (step.storage() != nullptr && !each->tile.traits.fits(*step.storage()))
      variance.of_squares += rounding_variance(*step.storage());
  }
  const std::int64_t height = factors.left.height();
  const std::int64_t width = factors.right.height();
  Tile sums = new_tile({factors.batches() * factors.area()}, false);
  for (const Buffer& each : {sums.values, sums.bounds, sums.variances})
    std::fill_n(each.get(), sums.shape[0], 0.0);
  std::optional<ErrorProducts> errors;
  if (std::min(height, width) >= kLeastReuse) errors.emplace(factors);
  for_each_panel(factors, [&](std::int64_t batch, const Tile& a, const Tile& b, int depth) {
    const std::int64_t first = batch * factors.area();
    for (std::int64_t i = 0; !errors && i < factors.area(); ++i)
      add_inner_product(row_of(a, i / width, depth), row_of(b, i % width, depth), depth, of_sizes,
                        variance.of_squares, results_at(sums, first + i));
    if (!errors) return;
    const Results to = results_at(sums, first);
    multiply<double>({a.values.get(), b.values.get(), to.values, height, width, depth});
    if (is_exact) return;
    errors->add({a, of_sizes, true}, {b, 1, false}, depth, Power::kSize, to.bounds);
    errors->add({a, variance.of_squares, true}, {b, 1, false}, depth, Power::kSquare, to.variances);
    if (b.is_exact()) return;
    errors->add({a, 1, true}, {b, 0, true}, depth, Power::kSize, to.bounds);
    errors->add({a, 1, true}, {b, 0, true}, depth, Power::kSquare, to.variances);
  });
  if (step.operands.size() == 3)
    add_start(step.operands[2].broadcast(step.node.shape), factors.result, of_sizes, variance.of_squares,
              sums);
  if (is_exact) {
    set_whole(sums, step);
  } else {
    finish_sum(sums, step, variance, terms);
  }
  return sums.seen_as(factors.result);
}

}  // namespace ulpfuzz::tiles
