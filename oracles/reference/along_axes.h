// Reductions, scans and scattering: the primitives that combine many elements into one.
#pragma once

#include <cstdlib>

#include "oracles/reference/movement.h"
#include "tolerance/matrix_unit.h"

namespace ulpfuzz {

template <class Real>
Bounded<Real> dot_term(const Bounded<Real>& a, const Bounded<Real>& b, const StepArithmetic& precision) {
  Bounded<Real> term =
      precision.profile.has_tensor_cores || precision.uses_tf32_units() || precision.dtype == DType::kBFloat16
          ? multiply(as_factor(a, 0, precision), as_factor(b, 1, precision), precision)
          : multiply(a, b, precision);
  // A kernel may skip a zero, such as padding, and never meet the NaN beside it.
  if (term.is_nan() && (a.size() == 0 || b.size() == 0)) term.flags |= kIndeterminate;
  return term;
}

template <class Real>
Bounded<Real> as_start(const Bounded<Real>& start, const StepArithmetic& precision) {
  return precision.dtype == DType::kBFloat16 ? as_factor(start, 0, precision) : start;
}

// With two operands, the terms are their products. A third is one more term.
template <class Accumulator, std::size_t kCount, class Real>
Array<Real> reduced(const Operation<Real>& operation) {
  Shape full;
  for (const Array<Real>& operand : operation.operands)
    full = broadcast_shapes(full, operand.shape).value_or(Shape{});
  const auto operands = operation.template operands_as<kCount>(full);
  Shape kept = varying_shape(operands);
  Shape combined(full.size(), 1);
  std::int64_t repeats = 1;
  for (const std::int64_t axis : operation.node.attributes[0]) {
    if (kept[axis] == 1) repeats *= full[axis];
    std::swap(kept[axis], combined[axis]);
  }
  const std::int64_t steps_each = std::is_same_v<Accumulator, Product<Real>> ? repeats : 1;
  operation.budget.spend(element_count({element_count(kept), element_count(combined), steps_each}));
  Array<Real> result = operation.budget.template allocate<Real>(kept);
  std::int64_t next = 0;
  walk_together(kept, operands, [&](const auto& start) {
    Accumulator accumulator(operation.precision);
    if constexpr (kCount == 3) accumulator.take(as_start(operands[2][start[2]], operation.precision));
    walk_from(combined, operands, start, [&](const auto& at) {
      if constexpr (kCount == 1) accumulator.take(operands[0][at[0]], repeats);
      if constexpr (kCount >= 2)
        accumulator.take(dot_term(operands[0][at[0]], operands[1][at[1]], operation.precision), repeats);
    });
    result[next++] = accumulator.result();
  });
  return result.broadcast(operation.node.shape);
}

template <class Accumulator, class Real>
Array<Real> scanned(const Operation<Real>& operation) {
  const std::int64_t axis = operation.node.attribute(0);
  Array<Real> result = copy_of(operation.operands[0], operation.budget);
  walk(lanes_of(result.shape, axis), result.strides, 0, [&](std::int64_t start) {
    Accumulator accumulator(operation.precision);
    for (std::int64_t i = 0; i < result.shape[axis]; ++i) {
      Bounded<Real>& element = result[start + i * result.strides[axis]];
      accumulator.take(element);
      element = accumulator.result();
    }
  });
  return result;
}

// Each output element is bounded as a sum in any order, since duplicate indices may be added atomically.
template <class Real>
Array<Real> scatter_added(const Operation<Real>& operation) {
  const std::int64_t axis = operation.node.attribute(0);
  const Array<Real>& index = operation.operands[1];
  const Array<Real>& source = operation.operands[2];
  Array<Real> result = copy_of(operation.operands[0], operation.budget);
  operation.budget.spend(element_count(index.shape));
  const Profile& profile = operation.precision.profile;
  const bool is_atomic = profile.adds_atomically && operation.node.kind >= Kind::kReal;
  const StepArithmetic adder{
      profile, is_atomic ? format_of(operation.precision.dtype) : operation.precision.accumulator};
  // An atomic add in float32 flushes subnormals, whatever the kernel was compiled with.
  const Extended flushed = is_atomic && adder.accumulator.digits == 24 ? 2 * adder.accumulator.min_normal : 0;
  std::vector<std::pair<std::int64_t, std::int64_t>> moves;
  walk_together<Real, 3>(lanes_of(index.shape, axis), {result, index, source}, [&](const auto& at) {
    moves.clear();
    for (std::int64_t i = 0; i < index.shape[axis]; ++i) {
      const std::int64_t position = position_in(index[at[1] + i * index.strides[axis]], result.shape[axis]);
      if (position >= 0)
        moves.emplace_back(at[0] + position * result.strides[axis], at[2] + i * source.strides[axis]);
    }
    std::sort(moves.begin(), moves.end());
    for (auto move = moves.begin(); move != moves.end();) {
      const std::int64_t place = move->first;
      Sum<Real> sum(adder);
      sum.take(result[place]);
      for (; move != moves.end() && move->first == place; ++move) sum.take(source[move->second]);
      result[place] = sum.result();
      if (!result[place].is_exact())
        result[place].error += both(flushed * static_cast<Extended>(sum.terms()));
    }
  });
  return result;
}

template <class Real>
Array<Real> along_axes(const Operation<Real>& operation) {
  using enum Primitive;
  switch (operation.node.primitive) {
    case kSum:
      return reduced<Sum<Real>, 1>(operation);
    case kProd:
      return reduced<Product<Real>, 1>(operation);
    case kAmax:
      return reduced<Maximum<Real>, 1>(operation);
    case kDot:
      return reduced<ProductSum<Real>, 2>(operation);
    case kDotOnto:
      return reduced<ProductSum<Real>, 3>(operation);
    case kCumsum:
      return scanned<Sum<Real>>(operation);
    case kCumprod:
      return scanned<Product<Real>>(operation);
    case kCummax:
      return scanned<Maximum<Real>>(operation);
    case kScatterAdd:
      return scatter_added(operation);
    default:
      std::abort();
  }
}

}  // namespace ulpfuzz
