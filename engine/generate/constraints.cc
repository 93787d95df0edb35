#include "engine/generate/constraints.h"

#include <algorithm>
#include <cmath>

#include "core/program/elements.h"

namespace ulpfuzz {
namespace {

using Rule = Constraint::Rule;

// The nearest value of the dtype on the inner side of a limit, so that storing a value keeps it inside.
Extended held_limit(Extended limit, DType dtype, Extended inwards) {
  if (!is_inexact(dtype) || !std::isfinite(limit)) return limit;
  const Format format = format_of(dtype);
  const Extended stored = convert(dtype, {std::clamp<Extended>(limit, -format.max, format.max)}).re;
  return (stored - limit) * inwards < 0 ? stored + inwards * ulp(format, stored) : stored;
}

Extended folded_between(Extended value, DType dtype, Extended low, Extended high) {
  if (low > high) throw SpecError("between(low, high) leaves no value; draw sizes of at least 1");
  if (value >= low && value <= high) return value;
  high = held_limit(high, dtype, -1);
  low = std::min(held_limit(low, dtype, 1), high);
  if (!std::isfinite(value)) return std::isfinite(low) ? low : high;
  if (!std::isfinite(low)) return high - std::fabs(value);
  const Extended width = high - low + (is_inexact(dtype) ? 0 : 1);
  return width == 0 ? low : low + std::fmod(std::fabs(value), width);
}

// Twelve decades: sums and products of a few such values stay far inside float32's range.
Extended made_moderate(Extended value) {
  if (!std::isfinite(value)) return 1;
  int exponent = 0;
  const Extended significand = std::frexp(value, &exponent);
  return std::abs(exponent) > 20 ? significand : value;
}

Number constrained_by(Number value, DType dtype, const Constraint& constraint) {
  switch (constraint.rule) {
    case Rule::kBetween:
      return {folded_between(value.re, dtype, constraint.low, constraint.high), value.im};
    case Rule::kNonzero:
      return magnitude(value) == 0 ? Number{1} : value;
    case Rule::kFinite:
      return is_finite(value) ? value : Number{1};
    case Rule::kModerate:
      return {made_moderate(value.re), made_moderate(value.im)};
    default:
      return value;
  }
}

// A quick test that `constrained_by` would leave a real value alone. It may say no where it would.
bool plainly_meets(double value, const Constraint& constraint) {
  switch (constraint.rule) {
    case Rule::kBetween:
      return value >= constraint.low && value <= constraint.high;
    case Rule::kNonzero:
      return value != 0;
    case Rule::kFinite:
      return std::isfinite(value);
    case Rule::kModerate:
      return value == 0 || (std::fabs(value) >= 0x1p-21 && std::fabs(value) < 0x1p20);
    default:
      return true;
  }
}

// Sorts along the last axis, and puts NaN at the end.
void make_ascending(Tensor& tensor) {
  if (tensor.shape.empty() || tensor.count() == 0 || is_uniform(tensor)) return;
  std::vector<Extended> row(tensor.shape.back());
  for (std::int64_t start = 0; start < tensor.count(); start += std::ssize(row)) {
    for (std::int64_t i = 0; i < std::ssize(row); ++i) row[i] = tensor.at(start + i).re;
    std::ranges::stable_sort(
        row, [](Extended a, Extended b) { return a < b || (std::isnan(b) && !std::isnan(a)); });
    for (std::int64_t i = 0; i < std::ssize(row); ++i) tensor.set(start + i, {row[i]});
  }
}

void make_hermitian(Tensor& tensor, std::int64_t start, std::int64_t order) {
  for (std::int64_t row = 0; row < order; ++row) {
    for (std::int64_t column = row; column < order; ++column) {
      const Number lower = tensor.at(start + column * order + row);
      tensor.set(start + row * order + column, {lower.re, row == column ? 0 : -lower.im});
    }
  }
}

// Gives each row one entry above the sum of its others, which makes the matrix nonsingular. Off the
// diagonal, it also makes the library pivot. On it, a Hermitian matrix becomes positive definite.
void make_dominant(Tensor& tensor, std::int64_t start, std::int64_t order, bool on_diagonal) {
  for (std::int64_t row = 0; row < order; ++row) {
    const std::int64_t pivot = start + row * order + (on_diagonal ? row : (row + 1) % order);
    Extended others = 0;
    for (std::int64_t at = start + row * order; at < start + (row + 1) * order; ++at)
      others += at == pivot ? 0 : magnitude(tensor.at(at));
    const Extended size = on_diagonal ? tensor.at(pivot).re : magnitude(tensor.at(pivot));
    if (size <= 1.25L * others) tensor.set(pivot, {others == 0 ? 1 : 2 * others});
  }
}

bool has(const std::vector<Constraint>& constraints, Rule rule) {
  return std::any_of(constraints.begin(), constraints.end(),
                     [&](const Constraint& each) { return each.rule == rule; });
}

}  // namespace

bool shapes_matrices(const std::vector<Constraint>& constraints) {
  return has(constraints, Rule::kConditioned) || has(constraints, Rule::kHermitian);
}

Number constrained(Number value, DType dtype, const std::vector<Constraint>& constraints) {
  // A later constraint may break an earlier one: a value that is folded into a range can be tiny.
  for (std::size_t pass = 0; pass < constraints.size(); ++pass) {
    for (const Constraint& constraint : constraints)
      value = constrained_by(convert(dtype, value), dtype, constraint);
  }
  return value;
}

void constrain_each(Tensor& tensor, const std::vector<Constraint>& constraints) {
  if (constraints.empty()) return;
  const std::int64_t count = tensor.count();
  const bool is_screened = kind_of(tensor.dtype) != Kind::kComplex && fits_double(tensor.dtype);
  std::array<double, kElementBlock> block;
  for (std::int64_t start = 0; start < count; start += std::ssize(block)) {
    const std::span values = std::span(block).first(std::min(std::ssize(block), count - start));
    if (is_screened) load_values(tensor.dtype, tensor.address(start), values);
    for (std::int64_t i = 0; i < std::ssize(values); ++i) {
      const auto is_met = [&](const Constraint& each) { return plainly_meets(values[i], each); };
      if (is_screened && std::ranges::all_of(constraints, is_met)) continue;
      tensor.set(start + i, constrained(tensor.at(start + i), tensor.dtype, constraints));
    }
  }
}

void constrain_together(Tensor& tensor, const std::vector<Constraint>& constraints) {
  if (has(constraints, Rule::kAscending)) make_ascending(tensor);
  if (!shapes_matrices(constraints)) return;
  const Shape& shape = tensor.shape;
  if (shape.size() < 2 || shape.back() != shape[shape.size() - 2]) {
    throw SpecError("'conditioned' and 'hermitian' need square matrices; end the shape with n, n");
  }
  const std::int64_t order = shape.back();
  const bool is_hermitian = has(constraints, Rule::kHermitian);
  for (std::int64_t start = 0; start < tensor.count(); start += order * order) {
    if (is_hermitian) make_hermitian(tensor, start, order);
    if (has(constraints, Rule::kConditioned)) make_dominant(tensor, start, order, is_hermitian);
  }
}

}  // namespace ulpfuzz
