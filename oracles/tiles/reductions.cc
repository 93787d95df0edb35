// Sums, maxima and running sums.
#include "oracles/tiles/vectors.h"

#include "oracles/reference/step_arithmetic.h"
#include "oracles/tiles/rows.h"
#include "oracles/tiles/step.h"

namespace ulpfuzz::tiles {
namespace {

struct Totals {
  double value = 0;
  double bound = 0;
  double variance = 0;
};

// An infinite term makes the sum infinite or NaN, and `round_off` then drops its errors.
ULPFUZZ_FOR_EACH_WIDTH Totals totals_of(Run terms, int count, double of_sizes, double of_squares) {
  double value = 0;
  double bound = 0;
  double variance = 0;
#pragma omp simd reduction(+ : value, bound, variance)
  for (int i = 0; i < count; ++i) {
    const double term = terms.values[i];
    value += term;
    bound += terms.bounds[i] + of_sizes * std::fabs(term);
    variance += terms.variances[i] + of_squares * term * term;
  }
  return {value, bound, variance};
}

// The bound here is the highest that any term reaches. The variance is the largest among the terms that a
// sound implementation may take for the maximum.
ULPFUZZ_FOR_EACH_WIDTH Totals maximum_of(Run terms, int count, Totals earlier) {
  double top = -kEndless;
  double reach = -kEndless;
  double unknown = 0;
  std::int64_t has_nan = 0;
#pragma omp simd reduction(max : top, reach) reduction(+ : unknown) reduction(| : has_nan)
  for (int i = 0; i < count; ++i) {
    top = greater(top, terms.values[i]);
    reach = greater(reach, terms.values[i] + terms.bounds[i]);
    unknown += 0 * (terms.bounds[i] + terms.variances[i]);
    has_nan |= terms.values[i] != terms.values[i] ? 1 : 0;
  }
  top = wider(earlier.value, has_nan != 0 ? kUnknown : top);
  double variance =
      (top - earlier.value) * (top - earlier.value) > 36 * earlier.variance ? 0 : earlier.variance;
  unknown += 0 * variance;
#pragma omp simd reduction(max : variance)
  for (int i = 0; i < count; ++i) {
    const double apart = top - terms.values[i];
    variance = greater(variance, apart * apart > 36 * terms.variances[i] ? 0 : terms.variances[i]);
  }
  return {top, wider(earlier.bound, reach) + unknown, variance + unknown};
}

std::int64_t terms_of(const Step& step) {
  return element_count(along(step.operands[0], step.node.attributes[0]).shape);
}

bool is_exact_sum(const Step& step, std::int64_t terms) {
  return step.traits().is_whole &&
         step.holds_integers(largest_size(step.operands[0]) * static_cast<double>(terms));
}

SumVariance variance_of_sum(const Step& step, std::int64_t terms) {
  return sum_variance(step.baseline_arithmetic(), terms, step.storage(), step.model.baseline);
}

}  // namespace

Tile part_of_sum(const Step& step, std::int64_t terms) {
  const double of_sizes = step.model.of(precision_of(step.node, step.model.profile).summation(terms));
  const double of_squares = variance_of_sum(step, terms).of_squares;
  Tile sum = new_tile(step.node.shape, false);
  for_each_line(step.operands[0], step.node.attributes[0],
                [&](std::int64_t row, std::int64_t first, Run run, int count) {
                  const Totals more = totals_of(run, count, of_sizes, of_squares);
                  sum.values[row] = more.value + (first == 0 ? 0 : sum.values[row]);
                  sum.bounds[row] = more.bound + (first == 0 ? 0 : sum.bounds[row]);
                  sum.variances[row] = more.variance + (first == 0 ? 0 : sum.variances[row]);
                });
  sum.traits = step.traits();
  return sum;
}

void finish_sum(Tile& sum, const Step& step, SumVariance variance, std::int64_t terms) {
  Rounding rounding = rounding_of(step, 0);
  rounding.least *= static_cast<double>(terms);
  bool may_overflow = false;
  for_each_run(element_count(sum.shape), [&](std::int64_t first, int count) {
    const Results results = results_at(sum, first);
    for (int i = 0; i < count; ++i)
      results.variances[i] += variance.of_total * results.values[i] * results.values[i];
    may_overflow = round_off(rounding, count, results) || may_overflow;
  });
  set_rounded(sum, step, may_overflow);
}

void finish_long_sum(Tile& sum, const Step& step, std::int64_t terms) {
  finish_sum(sum, step, variance_of_sum(step, terms), terms);
}

Tile summed(const Step& step) {
  const std::int64_t terms = terms_of(step);
  Tile sum = part_of_sum(step, terms);
  if (is_exact_sum(step, terms)) {
    set_whole(sum, step);
  } else {
    finish_long_sum(sum, step, terms);
  }
  return sum;
}

Tile maximum_along(const Step& step) {
  const std::int64_t terms = terms_of(step);
  Tile top = new_tile(step.node.shape, false);
  for_each_line(step.operands[0], step.node.attributes[0],
                [&](std::int64_t row, std::int64_t first, Run run, int count) {
                  const Totals now =
                      maximum_of(run, count,
                                 first == 0 ? Totals{-kEndless, -kEndless}
                                            : Totals{top.values[row], top.bounds[row], top.variances[row]});
                  const bool is_last = first + count == terms;
                  top.values[row] = now.value;
                  top.bounds[row] = !is_last ? now.bound : std::isinf(now.value) ? 0 : now.bound - now.value;
                  top.variances[row] = now.variance;
                });
  top.traits = step.traits();
  if (step.operands[0].is_exact()) top.bounds = top.variances = nullptr;
  return top;
}

// Each running sum is a sum in its own right. The baseline's partial sums are known here, so they stand in
// for the estimate that a plain sum needs.
Tile running_sum(const Step& step) {
  const std::int64_t axis = step.node.attribute(0);
  const std::int64_t length = step.node.shape[axis];
  const StepArithmetic precision = precision_of(step.node, step.model.profile);
  std::vector<double> of_sizes(length);
  for (std::int64_t i = 0; i < length; ++i) of_sizes[i] = step.model.of(precision.summation(i + 1));
  const SumVariance whole = variance_of_sum(step, length);
  const double of_partial_sums = 3 * whole.of_total / static_cast<double>(length);
  const double of_terms = std::max(whole.of_squares - whole.of_total / 2, 0.0);
  Shape lines = step.node.shape;
  lines.erase(lines.begin() + axis);
  lines.push_back(length);
  Tile sums = new_tile(lines, false);
  struct Running {
    Totals totals;
    double sizes = 0;
  };
  std::vector<Running> states(element_count(lines) / length);
  for_each_line(step.operands[0], {axis}, [&](std::int64_t row, std::int64_t first, Run run, int count) {
    auto [totals, sizes] = states[row];
    const Results results = results_at(sums, row * length + first);
    for (int i = 0; i < count; ++i) {
      totals.value += run.values[i];
      totals.bound += run.bounds[i];
      totals.variance += run.variances[i] + of_partial_sums * totals.value * totals.value +
                         of_terms * run.values[i] * run.values[i];
      sizes += std::fabs(run.values[i]);
      results.values[i] = totals.value;
      results.bounds[i] = totals.bound + of_sizes[first + i] * sizes;
      results.variances[i] = totals.variance;
    }
    states[row] = {totals, sizes};
  });
  if (is_exact_sum(step, length)) {
    set_whole(sums, step);
  } else {
    finish_sum(sums, step, {}, length);
  }
  sums.shape = step.node.shape;
  std::rotate(sums.strides.begin() + axis, sums.strides.end() - 1, sums.strides.end());
  return sums;
}

}  // namespace ulpfuzz::tiles
