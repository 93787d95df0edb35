// A node with its computed operands, which is the input to every primitive's implementation.
#pragma once

#include "core/spec/graph.h"
#include "oracles/reference/array.h"

namespace ulpfuzz {

template <class Real>
struct Operation {
  const Node& node;
  const std::vector<Array<Real>>& operands;
  StepArithmetic precision;
  // Whether an operand is complex.
  bool is_complex;
  Budget& budget;

  template <std::size_t kCount>
  [[nodiscard]] std::array<Array<Real>, kCount> operands_as(const Shape& shape) const {
    std::array<Array<Real>, kCount> views;
    for (std::size_t i = 0; i < kCount; ++i) views[i] = operands[i].broadcast(shape);
    return views;
  }
};

template <class Real>
Bounded<Extended> widened(const Bounded<Real>& x) {
  return {static_cast<Extended>(x.re), static_cast<Extended>(x.im), x.error, x.flags};
}

// Libraries do not agree on complex arithmetic with infinities or NaN, and do not document it.
template <class Real>
Flags complex_flags(const Bounded<Real>& operand) {
  return is_finite(operand.number()) ? 0 : kUnspecified;
}

}  // namespace ulpfuzz
