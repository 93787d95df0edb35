// Applies the elementwise primitives over broadcast arrays.
#pragma once

#include "oracles/reference/scalar_steps.h"

namespace ulpfuzz {

template <std::size_t kCount, class Real, class Step>
Array<Real> map_elements(const Operation<Real>& operation, Step step) {
  const auto operands = operation.template operands_as<kCount>(operation.node.shape);
  Array<Real> result = operation.budget.template reserve<Real>(varying_shape(operands));
  walk_together(result.shape, operands, [&](const std::array<std::int64_t, kCount>& at) {
    result.append([&] {
      if constexpr (kCount == 1) return step(operands[0][at[0]]);
      if constexpr (kCount == 2) return step(operands[0][at[0]], operands[1][at[1]]);
      if constexpr (kCount == 3) return step(operands[0][at[0]], operands[1][at[1]], operands[2][at[2]]);
    });
  });
  return std::move(result).broadcast(operation.node.shape);
}

template <class Real>
Bounded<Real> absolute(Bounded<Real> x, const Operation<Real>& operation) {
  if (!operation.is_complex) return std::signbit(x.number().re) ? negated(x) : x;
  Bounded<Real> size{binary_function(Primitive::kHypot, x.re, x.im)};
  size.error = x.error + operation.precision.function(size.size());
  size.flags = kRounded | inherited(x, operation.precision) | computed_parts_flags(x);
  return settled(size, true);
}

template <class Real>
Bounded<Real> unary_element(const Operation<Real>& operation, const Bounded<Real>& x) {
  using enum Primitive;
  const Primitive primitive = operation.node.primitive;
  const StepArithmetic& precision = operation.precision;
  switch (primitive) {
    case kNeg:
      return negated(x);
    case kDetached:
      return x;
    case kConj:
      return {x.re, operation.is_complex ? Real(-x.im) : x.im, x.error, x.flags};
    case kReal:
    case kImag:
      return {primitive == kReal ? x.re : x.im, 0, x.error, static_cast<Flags>(x.flags & ~kPartwise)};
    case kAbs:
      return absolute(x, operation);
    case kIsNan:
      return {Real(x.is_nan() ? 1 : 0), 0, both(std::isinf(x.error.hard) ? 1 : 0),
              static_cast<Flags>(inherited(x, precision) & ~kRounded)};
    case kCast:
      return cast_step(x, static_cast<DType>(operation.node.attribute(0)), precision);
    case kQuantize:
      return quantize_step(x, static_cast<DType>(operation.node.attribute(0)), precision);
    case kStoredAs:
      return rounded_step(x, static_cast<DType>(operation.node.attribute(0)), precision);
    case kHandedOn:
      return handed_on_step(x, static_cast<DType>(operation.node.attribute(0)), precision);
    case kSign:
    case kFloor:
    case kCeil:
    case kTrunc:
    case kRound:
      return discrete_step(primitive, x, precision);
    default:
      return operation.is_complex ? complex_step(primitive, x, precision)
                                  : real_step(primitive, x, precision);
  }
}

template <class Real>
Bounded<Real> arithmetic(const Operation<Real>& operation, const Bounded<Real>& a, const Bounded<Real>& b) {
  const Primitive primitive = operation.node.primitive;
  Bounded<Real> result;
  if (primitive == Primitive::kMul) {
    result = multiply(a, b, operation.precision);
  } else if (primitive == Primitive::kDiv) {
    result = divide(a, b, operation.precision);
  } else {
    result = add(a, primitive == Primitive::kSub ? negated(b) : b, operation.precision);
  }
  if (operation.is_complex && primitive == Primitive::kDiv) {
    const auto [re, im] = b.number();
    if (!std::isinf(re) && !std::isinf(im)) {
      result.flags |= computed_parts_flags(b);
      return result;
    }
    // C's Annex G gives zero for a finite number over an infinity. Smith's method, which libraries use, does
    // so only if one part of the divisor is finite.
    if (a.is_exact() && b.is_exact() && is_finite(a.number()) && (std::isfinite(re) || std::isfinite(im)))
      return {Real(0), Real(0), both(0), kRounded};
    result.flags |= kUnspecified;
  }
  return result;
}

template <class Real>
Bounded<Real> binary_element(const Operation<Real>& operation, const Bounded<Real>& a,
                             const Bounded<Real>& b) {
  using enum Primitive;
  const Primitive primitive = operation.node.primitive;
  const StepArithmetic& precision = operation.precision;
  switch (primitive) {
    case kAdd:
    case kSub:
    case kMul:
    case kDiv:
      return arithmetic(operation, a, b);
    case kLess:
    case kEqual:
      return comparison_step(primitive, a, b, precision);
    case kGcd:
    case kBitAnd:
    case kBitOr:
    case kBitXor:
      return integer_step(primitive, a, b, precision);
    case kGammainc:
    case kGammaincc:
    case kZeta:
      return special_step(primitive, a, b, precision);
    case kComplexOf:
      return {a.re, b.re, a.error + b.error,
              static_cast<Flags>(inherited(a, precision) | inherited(b, precision))};
    case kSlack:
      return slack_step(a, b, precision);
    case kEither:
      return precision.profile.picks_a_side ? b : covering(a, b);
    case kUnspecifiedWhere:
      return {
          a.re, a.im, a.error,
          static_cast<Flags>(b.re != 0 || !b.is_exact() ? (a.flags | kUnspecified) & ~kSaturated : a.flags),
          a.summands};
    default:
      return binary_step(primitive, a, b, precision);
  }
}

// Whether the step turns complex numbers into real ones by their parts.
inline bool reads_parts(const Node& node) {
  using enum Primitive;
  constexpr std::array kReaders = {kReal, kImag, kIsNan, kEqual, kCast};
  return node.kind != Kind::kComplex && std::ranges::count(kReaders, node.primitive) > 0;
}

template <class Real>
Array<Real> elementwise(const Operation<Real>& operation) {
  using Element = const Bounded<Real>&;
  const bool is_by_parts = operation.is_complex && reads_parts(operation.node);
  const auto marked = [&](Bounded<Real> result, Element a, Element b) {
    if (is_by_parts) result.flags |= computed_parts_flags(a) | computed_parts_flags(b);
    return result;
  };
  if (operation.operands.size() == 1)
    return map_elements<1>(operation, [&](Element x) { return marked(unary_element(operation, x), x, x); });
  if (operation.node.primitive == Primitive::kBetainc)
    return map_elements<3>(operation, [&](Element a, Element b, Element x) {
      return incomplete_beta_step(a, b, x, operation.precision);
    });
  if (operation.operands.size() == 3) return map_elements<3>(operation, select<Real>);
  return map_elements<2>(operation,
                         [&](Element a, Element b) { return marked(binary_element(operation, a, b), a, b); });
}

}  // namespace ulpfuzz
