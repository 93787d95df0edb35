#include "oracles/tiles/vectors.h"

#include "oracles/tiles/factors.h"
#include "oracles/tiles/simulation.h"
#include "tolerance/matrix_unit.h"

namespace ulpfuzz::tiles {
namespace {

class Rounder {
 public:
  Rounder(const Format& format, bool flushes)
      : is_double_(format.digits >= 53),
        scale_(1.5 * std::ldexp(1.0, 53 - format.digits)),
        min_normal_(static_cast<double>(format.min_normal)),
        max_(static_cast<double>(format.max)),
        least_(flushes ? min_normal_ : 0) {}

  double operator()(double x) const {
    const double rounded = is_double_ ? x : rounded_by(x, scale_, min_normal_);
    const double size = std::fabs(rounded);
    return size > max_ ? rounded * kEndless : size < least_ ? 0 : rounded;
  }

 private:
  bool is_double_;
  double scale_;
  double min_normal_;
  double max_;
  double least_;
};

Rounder accumulator_of(const Step& step) {
  const StepArithmetic precision = step.baseline_arithmetic();
  return {precision.accumulator, precision.flushes()};
}

ULPFUZZ_FOR_EACH_WIDTH void round_run(const double* from, int count, Rounder round, double* __restrict to) {
  for (int i = 0; i < count; ++i) to[i] = round(from[i]);
}

Tile rounded(const Tile& x, Rounder round) {
  const Tile values{{varying_shape(std::array{View(x)}), x.strides, x.offset}, x.values};
  Tile result = new_tile(values.shape, true);
  Reader reader(values);
  for_each_run(element_count(values.shape), [&](std::int64_t first, int count) {
    round_run(reader.next(count).values, count, round, &result.values[first]);
  });
  return result.broadcast(x.shape);
}

// One sum is one sample, which may be small by luck. So the result errs as much as any partial sum did. Like
// the bound, this takes a sum that is longer than the profile's cap to be split.
Tile serial_sum(const Step& step) {
  struct Running {
    double exact = 0;
    double error = 0;
    double part = 0;
    double part_exact = 0;
    double worst = 0;
  };
  const Rounder round = accumulator_of(step);
  const auto cap = static_cast<std::int64_t>(step.model.profile.sum_cap);
  std::vector<Running> sums(element_count(step.node.shape));
  for_each_line(step.operands[0], step.node.attributes[0],
                [&](std::int64_t row, std::int64_t first, Run run, int count) {
                  Running sum = sums[row];
                  if (first % cap < count)
                    sum = {sum.exact, sum.error + sum.part - sum.part_exact, 0, 0, sum.worst};
                  for (int i = 0; i < count; ++i) {
                    sum.exact += run.values[i];
                    sum.part_exact += run.values[i];
                    sum.part = round(sum.part + run.values[i]);
                    const double error = sum.error + sum.part - sum.part_exact;
                    if (std::fabs(error) > std::fabs(sum.worst)) sum.worst = error;
                  }
                  sums[row] = sum;
                });
  Tile result = new_tile(step.node.shape, true);
  std::ranges::transform(sums, result.values.get(),
                         [](const Running& each) { return each.exact + each.worst; });
  return result;
}

Tile serial_running_sum(const Step& step) {
  const std::int64_t axis = step.node.attribute(0);
  const Rounder round = accumulator_of(step);
  const Tile sums = new_tile(step.node.shape, true);
  paste(step.operands[0], sums);
  Shape lanes = sums.shape;
  lanes[axis] = 1;
  walk(lanes, sums.strides, 0, [&](std::int64_t at) {
    double sum = 0;
    for (std::int64_t i = 0; i < sums.shape[axis]; ++i, at += sums.strides[axis])
      sums.values[at] = sum = round(sum + sums.values[at]);
  });
  return sums;
}

// `right` has a row for each term.
ULPFUZZ_FOR_EACH_WIDTH void add_terms(const double* left, const float* right, int depth, std::int64_t width,
                                      float* __restrict sums) {
  for (int k = 0; k < depth; ++k, right += width) {
    const auto factor = static_cast<float>(left[k]);
    for (std::int64_t j = 0; j < width; ++j) sums[j] += factor * right[j];
  }
}

// Both panels have a row for each row or column of `sums`, and a column for each term.
void add_on_unit(const TensorCore& unit, const Tile& left, const Tile& right, std::size_t depth,
                 std::array<double, 2> min_normals, std::span<float> sums) {
  const auto width = static_cast<std::size_t>(right.shape.front());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    sums[i] = unit_dot(unit, {left.values.get() + i / width * depth, depth},
                       {right.values.get() + i % width * depth, depth}, min_normals, sums[i]);
  }
}

// The sum is taken in float32, or by the target's tensor cores.
Tile serial_products(const Step& step) {
  const Factors factors = factors_of(step.node, step.operands[0], step.operands[1]);
  const std::int64_t width = factors.right.height();
  std::vector<float> sums(factors.batches() * factors.area());
  if (step.operands.size() == 3) {
    const Tile start = step.operands[2].broadcast(step.node.shape);
    walk<2>(start.shape, {&factors.result.strides, &start.strides}, {0, start.offset},
            [&](const auto& at) { sums[at[0]] = static_cast<float>(start.values[at[1]]); });
  }
  const StepArithmetic precision = step.baseline_arithmetic();
  const TensorCore* unit = tensor_core_for(precision);
  const auto min_normal = [&](std::size_t side) {
    return static_cast<double>(factor_format(precision, side).min_normal);
  };
  std::vector<float> right(width * Panel::kDepth);
  for_each_panel(factors, [&](std::int64_t batch, const Tile& a, const Tile& b, int depth) {
    if (unit != nullptr) {
      return add_on_unit(*unit, a, b, depth, {min_normal(0), min_normal(1)},
                         std::span(sums).subspan(batch * factors.area(), factors.area()));
    }
    for (std::int64_t i = 0; i < width * depth; ++i)
      right[i % depth * width + i / depth] = static_cast<float>(b.values[i]);
    for (std::int64_t row = 0; row < factors.left.height(); ++row)
      add_terms(&a.values[row * depth], right.data(), depth, width,
                &sums[batch * factors.area() + row * width]);
  });
  const Tile result = new_tile({std::ssize(sums)}, true);
  std::ranges::copy(sums, result.values.get());
  return result.seen_as(factors.result);
}

}  // namespace

Tile simulate(const Step& step) {
  using enum Primitive;
  const Node& node = step.node;
  const bool has_terms =
      std::ranges::none_of(step.operands, [](const Tile& each) { return element_count(each.shape) == 0; });
  if (node.kind == Kind::kReal && has_terms) {
    if (node.primitive == kSum) return serial_sum(step);
    if (node.primitive == kCumsum) return serial_running_sum(step);
    if ((node.primitive == kDot || node.primitive == kDotOnto) &&
        step.baseline_arithmetic().accumulator.digits <= 24)
      return serial_products(step);
    if ((node.primitive == kCast || node.primitive == kStoredAs || node.primitive == kHandedOn) &&
        !is_quantized(static_cast<DType>(node.attribute(0))))
      return rounded(step.operands[0], {format_of(static_cast<DType>(node.attribute(0))), false});
  }
  Tile result = compute(step);
  return result.is_exact() ? result : rounded(result, accumulator_of(step));
}

}  // namespace ulpfuzz::tiles
