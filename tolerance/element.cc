#include "tolerance/element.h"

#include <cmath>

namespace ulpfuzz {
namespace {

constexpr ElementOutcome kUndecided{Outcome::kUndecided};

ElementOutcome wrong_class(Number observed, Error allowed) {
  Miss miss = Miss::kInfinity;
  if (has_nan(observed)) miss = Miss::kNan;
  if (is_finite(observed)) miss = Miss::kFinite;
  return {Outcome::kFail, miss, kInfinity, allowed};
}

ElementOutcome judge_not_finite(Number observed, const Bounded<Extended>& reference) {
  if ((reference.flags & kPole) != 0)
    return is_finite(observed) ? wrong_class(observed, {}) : ElementOutcome{};
  const bool same =
      reference.is_nan() ? has_nan(observed) : observed.re == reference.re && observed.im == reference.im;
  return same ? ElementOutcome{} : wrong_class(observed, {});
}

ElementOutcome judge_distance(Extended distance, Error allowed) {
  Outcome outcome = Outcome::kFail;
  if (distance <= allowed.hard) outcome = distance <= allowed.tight ? Outcome::kPass : Outcome::kSuspect;
  return {outcome, Miss::kValue, distance, allowed};
}

// Infinity stands for every number that rounds to it, so the one nearest to `reference` is judged. The
// largest finite number is not among them.
Extended as_finite(Extended observed, Extended reference, const Format& format) {
  if (!std::isinf(observed)) return observed;
  const Extended least = format.max + ulp(format, format.max) / 2;
  return observed > 0 ? std::max(reference, least) : std::min(reference, -least);
}

ElementOutcome judge_smaller_part(Number observed, const Bounded<Extended>& reference, const Format& format,
                                  ElementOutcome by_norm) {
  const bool real_is_smaller = std::fabs(reference.re) < std::fabs(reference.im);
  const Extended part = real_is_smaller ? reference.re : reference.im;
  const Extended error = std::fabs((real_is_smaller ? observed.re : observed.im) - part);
  const Extended allowed = by_norm.allowed.hard / reference.size() * std::fabs(part) + 2 * format.min_normal;
  return error > allowed ? ElementOutcome{Outcome::kSuspect, Miss::kSmallerPart, error, both(allowed)}
                         : by_norm;
}

ElementOutcome judge_float(Number observed, const Bounded<Extended>& reference, DType dtype,
                           const Profile& profile) {
  const bool is_complex = kind_of(dtype) == Kind::kComplex;
  const Format& held = format_of(profile.held_as(dtype));
  const Format& format = held.max < format_of(dtype).max ? held : format_of(dtype);
  // Libraries promise nothing about the parts of a complex infinity.
  if (!is_finite(reference.number())) {
    const ElementOutcome outcome = judge_not_finite(observed, reference);
    return is_complex && outcome.outcome != Outcome::kPass && !is_finite(observed) ? kUndecided : outcome;
  }
  const Error allowed = allowance(reference, dtype, profile);
  const Extended size = reference.size();
  if (is_complex && !is_finite(observed) && size + allowed.hard > format.max) return kUndecided;
  if (has_nan(observed)) return wrong_class(observed, allowed);

  // A target that reads subnormals as zero cannot tell them apart, and may pick any where it compares.
  const Format& read_as = format_of(profile.accumulator_of(dtype));
  if (profile.flushing_in(read_as).inputs && std::max(magnitude(observed), size) < read_as.min_normal)
    return {};

  const Number finite{as_finite(observed.re, reference.re, format),
                      as_finite(observed.im, reference.im, format)};
  const ElementOutcome outcome =
      judge_distance(magnitude({finite.re - reference.re, finite.im - reference.im}), allowed);
  if (outcome.outcome == Outcome::kFail)
    return is_finite(observed) ? outcome : wrong_class(observed, allowed);
  if (outcome.outcome != Outcome::kPass) return outcome;
  // A bound at the underflow threshold says that the answer is zero, which is a decision.
  if (allowed.tight > size && allowed.tight > format.min_normal) return kUndecided;
  return (reference.flags & kPartwise) != 0 ? judge_smaller_part(observed, reference, format, outcome)
                                            : outcome;
}

ElementOutcome judge_integer(Number observed, const Bounded<Extended>& reference, DType dtype) {
  const Format& range = format_of(dtype);
  // What an overflowing or NaN result becomes is unspecified.
  if (!(reference.re >= range.lowest && reference.re <= range.max)) return kUndecided;
  const ElementOutcome outcome =
      judge_distance(std::fabs(observed.re - reference.re), both(reference.error.hard));
  return outcome.outcome == Outcome::kPass && !reference.is_exact() ? kUndecided : outcome;
}

// Applies the two flags under which the formula itself does not vouch for its value.
ElementOutcome under_flags(ElementOutcome outcome, Flags flags) {
  if (outcome.outcome >= Outcome::kSuspect && (flags & kIndeterminate) != 0) return kUndecided;
  if (outcome.outcome == Outcome::kFail && (flags & kOutOfRange) != 0) outcome.outcome = Outcome::kSuspect;
  return outcome;
}

}  // namespace

Error allowance(const Bounded<Extended>& reference, DType dtype, const Profile& profile) {
  if (!is_inexact(dtype) || is_quantized(dtype)) return reference.error;
  const Format& format = format_of(profile.held_as(dtype));
  const bool needs_no_rounding = (reference.flags & kRounded) == 0 &&
                                 round_to(format, reference.re) == reference.re &&
                                 round_to(format, reference.im) == reference.im;
  if (needs_no_rounding) return reference.error;
  // What is rounded is the computed value, which may be far larger than the true one.
  const auto spacing = [&](Extended error) {
    const Extended size = std::isfinite(error) ? std::max(reference.size(), error) : reference.size();
    return std::max(ulp(format, size), format_of(dtype).min_subnormal);
  };
  return reference.error +
         profile.output_ulps * Error{spacing(reference.error.tight), spacing(reference.error.hard)};
}

ElementOutcome judge_element(Number observed, const Bounded<Extended>& reference, DType dtype,
                             const Profile& profile) {
  if ((reference.flags & kUnspecified) != 0 || std::isinf(reference.error.hard)) return kUndecided;
  if (!is_inexact(dtype)) return under_flags(judge_integer(observed, reference, dtype), reference.flags);
  // Any other number that an overflow can give shows in an evaluation that overflows. A step that is still
  // out of range there, such as a factorisation, may give anything.
  const bool is_lost =
      !is_finite(observed) || magnitude(observed) < std::max(format_of(dtype).min_normal,
                                                             format_of(profile.held_as(dtype)).min_normal);
  return under_flags(judge_float(observed, reference, dtype, profile),
                     is_lost || profile.overflows ? reference.flags : reference.flags & ~kOutOfRange);
}

ElementOutcome judge_identity(const Bounded<Extended>& left, const Bounded<Extended>& right) {
  const Error allowed = left.error + right.error;
  if ((right.flags & kUnspecified) != 0 || std::isinf(allowed.hard)) return kUndecided;
  if (!is_finite(right.number())) return under_flags(judge_not_finite(left.number(), right), right.flags);
  if (!is_finite(left.number())) return under_flags(wrong_class(left.number(), allowed), right.flags);
  return under_flags(judge_distance(magnitude({left.re - right.re, left.im - right.im}), allowed),
                     right.flags);
}

}  // namespace ulpfuzz
