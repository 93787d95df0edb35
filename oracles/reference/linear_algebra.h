// Transforms and factorisations. Their algorithms mix all elements, so errors are bounded by norm.
#pragma once

#include <cmath>

#include "oracles/reference/decompositions.h"
#include "oracles/reference/operation.h"
#include "tolerance/accumulate.h"

namespace ulpfuzz {

// The norm, error and flags of a group of elements, which every result computed from them inherits.
struct Mixture {
  Extended squares = 0;
  Error errors;
  Flags flags = kRounded;

  template <class Real>
  void take(const Bounded<Real>& element, const StepArithmetic& precision) {
    squares += element.size() * element.size();
    errors += element.error;
    flags |= inherited(element, precision) | complex_flags(element);
  }

  [[nodiscard]] bool is_usable() const { return (flags & kUnspecified) == 0; }

  // The error of an algorithm whose backward error is `growth` times the usual.
  [[nodiscard]] Error error(Extended growth, const StepArithmetic& precision) const {
    const Error rounding = precision.profile.backward_units * precision.roundings(growth, std::sqrt(squares));
    return errors + rounding + precision.underflow() * growth;
  }
};

// Mixed-radix transforms cost the length times the sum of its prime factors.
inline std::int64_t fourier_cost(std::int64_t length) {
  std::int64_t factors = 1;
  std::int64_t rest = length;
  for (std::int64_t prime = 2; rest > 1; ++prime) {
    for (; rest % prime == 0; rest /= prime) factors += prime;
  }
  return length * factors / 8;
}

// The whole spectrum errs by a multiple of log(n) u times its norm, and one element may take all of that.
template <class Real>
Array<Real> fourier_transformed(const Operation<Real>& operation) {
  const std::int64_t axis = operation.node.attribute(0);
  Array<Real> result = copy_of(operation.operands[0], operation.budget);
  const std::int64_t length = result.shape[axis];
  const auto n = static_cast<Extended>(length);
  walk(lanes_of(result.shape, axis), result.strides, 0, [&](std::int64_t start) {
    operation.budget.spend(fourier_cost(length));
    const auto element = [&](std::int64_t i) -> Bounded<Real>& {
      return result[start + i * result.strides[axis]];
    };
    Mixture mixture;
    Sum<Real> total(operation.precision);
    std::vector<Real> parts;
    for (std::int64_t i = 0; i < length; ++i) {
      mixture.take(element(i), operation.precision);
      total.take(element(i));
      parts.push_back(element(i).re);
      parts.push_back(element(i).im);
    }
    // Every term is a part of every result, so one NaN spoils them all. An infinity may stay one.
    if (const Bounded<Real> sum = total.result(); !is_finite(sum.number())) {
      const Real nan = std::numeric_limits<Extended>::quiet_NaN();
      for (std::int64_t i = 0; i < length; ++i) element(i) = {nan, nan, {}, sum.flags};
      return;
    }
    if (mixture.is_usable()) Decompositions<Real>::fourier(parts);
    // Bluestein's algorithm convolves at up to four times the length, with no scaling between.
    if (4 * n * std::sqrt(n * mixture.squares) > operation.precision.accumulator.max)
      mixture.flags |= kOutOfRange;
    const Error error = mixture.error(std::sqrt(n) * (1 + std::log2(n)) / 2, operation.precision) +
                        operation.precision.underflow() * n;
    for (std::int64_t i = 0; i < length; ++i)
      element(i) = {parts[2 * i], parts[2 * i + 1], error, mixture.flags};
  });
  return result;
}

// A complex matrix becomes the real [[re, -im], [im, re]], which has each of its singular values or
// eigenvalues twice.
template <class Real>
typename Decompositions<Real>::Matrix real_matrix(const Bounded<Real>* entries, std::int64_t rows,
                                                  std::int64_t columns, std::int64_t copies) {
  typename Decompositions<Real>::Matrix matrix{copies * rows, copies * columns};
  for (std::int64_t row = 0; row < matrix.rows; ++row) {
    for (std::int64_t column = 0; column < matrix.columns; ++column) {
      const Bounded<Real>& entry = entries[row % rows * columns + column % columns];
      const std::int64_t block = row / rows - column / columns;
      matrix.entries.push_back(block == 0 ? entry.re : Real(entry.im * block));
    }
  }
  return matrix;
}

// Moving each singular value by `shift` moves the determinant by at most prod(s + shift) - prod(s).
template <class Real>
Bounded<Real> determinant_of(const typename Decompositions<Real>::Matrix& matrix, Error shift, Flags flags,
                             const StepArithmetic& precision) {
  Bounded<Real> determinant{Decompositions<Real>::determinant(matrix), 0, {}, flags};
  Extended product = 1;
  int vanishing = 0;
  for (const Real& each : Decompositions<Real>::singular_values(matrix)) {
    const auto value = static_cast<Extended>(each);
    determinant.error = determinant.error * (both(value) + shift) + shift * product;
    product *= value;
    vanishing += value <= shift.tight ? 1 : 0;
    // The library may multiply the pivots in any order. Past the rank, each pivot is the rounding error of
    // the one before, so the product soon underflows.
    const Extended reach = product + determinant.error.hard;
    if (vanishing > 2 || reach > precision.accumulator.max || reach < precision.accumulator.min_normal)
      determinant.flags |= kOutOfRange;
  }
  determinant.error += precision.underflow();
  return settled(determinant, false);
}

// By Weyl's inequality, a singular value or eigenvalue moves no further than the matrix does in norm.
template <class Real>
Array<Real> factorised(const Operation<Real>& operation) {
  const Primitive primitive = operation.node.primitive;
  Array<Real> result = operation.budget.template allocate<Real>(operation.node.shape);
  const Array<Real> x = copy_of(operation.operands[0], operation.budget);
  const std::int64_t rows = x.shape[x.shape.size() - 2];
  const std::int64_t columns = x.shape.back();
  const std::int64_t order = std::min(rows, columns);
  const std::int64_t copies = operation.is_complex ? 2 : 1;
  const std::int64_t values_each = primitive == Primitive::kDet ? 1 : order;
  for (std::int64_t item = 0; item * values_each < element_count(result.shape); ++item) {
    Bounded<Real>* values = &result[item * values_each];
    if (order == 0) {
      values->re = 1;
      continue;
    }
    operation.budget.spend(rows * columns * order * copies * copies * copies);
    const Bounded<Real>* entries = &x[item * rows * columns];
    Mixture mixture;
    for (std::int64_t i = 0; i < rows * columns; ++i) mixture.take(entries[i], operation.precision);
    const Error shift = mixture.error(static_cast<Extended>(std::max(rows, columns)), operation.precision);
    std::fill(values, values + values_each, Bounded<Real>{0, 0, shift, mixture.flags});
    if (!mixture.is_usable()) continue;
    const auto matrix = real_matrix(entries, rows, columns, copies);
    if (primitive == Primitive::kDet) {
      *values = determinant_of<Real>(matrix, shift, mixture.flags, operation.precision);
      continue;
    }
    const std::vector<Real> found = primitive == Primitive::kSvdvals
                                        ? Decompositions<Real>::singular_values(matrix)
                                        : Decompositions<Real>::eigenvalues(matrix);
    for (std::int64_t i = 0; i < order; ++i) values[i].re = found[i * copies];
  }
  return result;
}

template <class Real>
Array<Real> linear_algebra(const Operation<Real>& operation) {
  return operation.node.primitive == Primitive::kFft ? fourier_transformed(operation) : factorised(operation);
}

}  // namespace ulpfuzz
