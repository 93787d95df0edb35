// The primitives that move elements without changing them.
#pragma once

#include <algorithm>
#include <utility>

#include "oracles/reference/operation.h"

namespace ulpfuzz {

template <class Real>
Array<Real> reshaped(const Array<Real>& x, const Shape& shape, Budget& budget) {
  if (std::optional<View> view = reshaped_view(x, shape)) return {std::move(*view), x.storage};
  return {contiguous_view(shape), copy_of(x, budget).storage};
}

template <class Real>
Array<Real> concatenated(const Operation<Real>& operation) {
  const std::int64_t axis = operation.node.attribute(0);
  Array<Real> result = operation.budget.template allocate<Real>(operation.node.shape);
  Array<Real> rest = result;
  for (const Array<Real>& part : operation.operands) {
    walk_together<Real, 2>(part.shape, {rest, part}, [&](const auto& at) { result[at[0]] = part[at[1]]; });
    rest.offset += part.shape[axis] * rest.strides[axis];
  }
  return result;
}

// The position that an index selects along an axis of `size`, or -1 if the index is out of range.
template <class Real>
std::int64_t position_in(const Bounded<Real>& index, std::int64_t size) {
  const Extended value = index.number().re;
  return value >= 0 && value < static_cast<Extended>(size) ? static_cast<std::int64_t>(value) : -1;
}

// An index out of range selects NaN, so that a check on a library's own indices fails.
template <class Real>
Array<Real> gathered(const Operation<Real>& operation) {
  const std::int64_t axis = operation.node.attribute(0);
  const Array<Real>& index = operation.operands[1];
  Array<Real> lanes = operation.operands[0];
  const std::int64_t stride = std::exchange(lanes.strides[axis], 0);
  Array<Real> result = operation.budget.template allocate<Real>(index.shape);
  std::int64_t next = 0;
  walk_together<Real, 2>(index.shape, {lanes, index}, [&](const auto& at) {
    const Bounded<Real>& which = index[at[1]];
    const std::int64_t position = position_in(which, lanes.shape[axis]);
    Bounded<Real>& element = result[next++];
    element = position < 0 ? exactly<Real>({kNan}) : lanes[at[0] + position * stride];
    if (!which.is_exact() || (which.flags & kUnspecified) != 0) element.flags |= kUnspecified;
  });
  return result;
}

// NaN sorts last. An order statistic moves no further than the element that moves the most.
template <class Real>
Array<Real> sorted(const Operation<Real>& operation) {
  const Array<Real>& x = operation.operands[0];
  const std::int64_t axis = operation.node.attribute(0);
  if (!x.varies_along(axis)) return x;
  Array<Real> result = operation.budget.template allocate<Real>(x.shape);
  std::vector<const Bounded<Real>*> lane(x.shape[axis]);
  walk_together<Real, 2>(lanes_of(x.shape, axis), {result, x}, [&](const auto& at) {
    Error error;
    Flags flags = 0;
    for (std::int64_t i = 0; i < x.shape[axis]; ++i) {
      lane[i] = &x[at[1] + i * x.strides[axis]];
      error = larger(error, lane[i]->error);
      flags |= lane[i]->flags;
    }
    std::sort(lane.begin(), lane.end(),
              [](const auto* a, const auto* b) { return !a->is_nan() && (b->is_nan() || a->re < b->re); });
    for (std::int64_t i = 0; i < x.shape[axis]; ++i)
      result[at[0] + i * result.strides[axis]] = {lane[i]->re, 0, error, flags};
  });
  return result;
}

template <class Real>
Array<Real> movement(const Operation<Real>& operation) {
  using enum Primitive;
  const Node& node = operation.node;
  const Array<Real>& x = operation.operands[0];
  switch (node.primitive) {
    case kReshape:
      return reshaped(x, node.shape, operation.budget);
    case kConcat:
      return concatenated(operation);
    case kGather:
      return gathered(operation);
    case kSort:
      return sorted(operation);
    default:
      return {viewed(node, x), x.storage};
  }
}

}  // namespace ulpfuzz
