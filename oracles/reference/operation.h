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

// For a step on complex numbers whose result no standard gives if this operand is not finite.
template <class Real>
Flags complex_flags(const Bounded<Real>& operand) {
  return is_finite(operand.number()) ? 0 : kUnspecified;
}

// Complex arithmetic keeps a result from being finite, but which of its parts are infinite or NaN depends on
// the order of the steps (C17, G.5.1). This is for a step that reads those parts.
template <class Real>
Flags computed_parts_flags(const Bounded<Real>& operand) {
  return (operand.flags & kRounded) != 0 ? complex_flags(operand) : 0;
}

}  // namespace ulpfuzz
