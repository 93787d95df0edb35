#include "tolerance/fit.h"

#include <cmath>

namespace ulpfuzz {
namespace {

constexpr ElementFit kUndecided{Fit::kUndecided};

bool has_nan(Number value) { return std::isnan(value.re) || std::isnan(value.im); }

ElementFit wrong_class(Number observed, Error allowed) {
  Miss miss = Miss::kInfinity;
  if (has_nan(observed)) miss = Miss::kNan;
  if (is_finite(observed)) miss = Miss::kFinite;
  return {Fit::kFail, miss, kInfinity, allowed};
}

ElementFit fit_not_finite(Number observed, const Bounded<Wide>& truth) {
  if ((truth.flags & kPole) != 0) return is_finite(observed) ? wrong_class(observed, {}) : ElementFit{};
  const bool same = truth.is_nan() ? has_nan(observed) : observed.re == truth.re && observed.im == truth.im;
  return same ? ElementFit{} : wrong_class(observed, {});
}

ElementFit fit_distance(Wide distance, Error allowed) {
  Fit fit = Fit::kFail;
  if (distance <= allowed.hard) fit = distance <= allowed.tight ? Fit::kPass : Fit::kSuspect;
  return {fit, Miss::kValue, distance, allowed};
}

// Infinity stands for every number past the format's largest: the one nearest to `truth` is judged.
Wide as_finite(Wide observed, Wide truth, const Format& format) {
  if (!std::isinf(observed)) return observed;
  return observed > 0 ? std::max(truth, format.max) : std::min(truth, -format.max);
}

ElementFit fit_smaller_part(Number observed, const Bounded<Wide>& truth, const Format& format,
                            ElementFit by_norm) {
  const bool real_is_smaller = std::fabs(truth.re) < std::fabs(truth.im);
  const Wide part = real_is_smaller ? truth.re : truth.im;
  const Wide error = std::fabs((real_is_smaller ? observed.re : observed.im) - part);
  const Wide allowed = by_norm.allowed.hard / truth.size() * std::fabs(part) + 2 * format.min_normal;
  return error > allowed ? ElementFit{Fit::kSuspect, Miss::kSmallerPart, error, both(allowed)} : by_norm;
}

ElementFit fit_float(Number observed, const Bounded<Wide>& truth, DType dtype, const Profile& profile) {
  const bool is_complex = kind_of(dtype) == Kind::kComplex;
  // Libraries promise nothing about the parts of a complex infinity.
  if (!is_finite(truth.number())) {
    const ElementFit fit = fit_not_finite(observed, truth);
    return is_complex && fit.fit != Fit::kPass && !is_finite(observed) ? kUndecided : fit;
  }
  const Format& format = format_of(dtype);
  const Error allowed = allowance(truth, dtype, profile);
  const Wide size = truth.size();
  if (is_complex && !is_finite(observed) && size + allowed.hard > format.max) return kUndecided;
  if (has_nan(observed)) return wrong_class(observed, allowed);

  // A target that reads subnormals as zero cannot tell them apart, and may pick any where it compares.
  const Format& read_as = format_of(profile.accumulator_of(dtype));
  if (profile.flushing_in(read_as).inputs && std::max(magnitude(observed), size) < read_as.min_normal)
    return {};

  const Number finite{as_finite(observed.re, truth.re, format), as_finite(observed.im, truth.im, format)};
  const ElementFit fit = fit_distance(magnitude({finite.re - truth.re, finite.im - truth.im}), allowed);
  if (fit.fit == Fit::kFail) return is_finite(observed) ? fit : wrong_class(observed, allowed);
  if (fit.fit != Fit::kPass) return fit;
  // A bound at the underflow threshold says that the answer is zero, which is a decision.
  if (allowed.tight > size && allowed.tight > format.min_normal) return kUndecided;
  return (truth.flags & kPartwise) != 0 ? fit_smaller_part(observed, truth, format, fit) : fit;
}

ElementFit fit_integer(Number observed, const Bounded<Wide>& truth, DType dtype) {
  const IntegerRange range = range_of(dtype);
  // What an overflowing or NaN result becomes is unspecified.
  if (!(truth.re >= range.low && truth.re <= range.high)) return kUndecided;
  const ElementFit fit = fit_distance(std::fabs(observed.re - truth.re), both(truth.error.hard));
  return fit.fit == Fit::kPass && !truth.is_exact() ? kUndecided : fit;
}

ElementFit excused(ElementFit fit, Flags flags) {
  if (fit.fit >= Fit::kSuspect && (flags & kIndeterminate) != 0) return kUndecided;
  if (fit.fit == Fit::kFail && (flags & kOutOfRange) != 0) fit.fit = Fit::kSuspect;
  return fit;
}

}  // namespace

Error allowance(const Bounded<Wide>& truth, DType dtype, const Profile& profile) {
  if (!is_inexact(dtype)) return truth.error;
  const Format& format = format_of(dtype);
  const bool needs_no_rounding = (truth.flags & kRounded) == 0 && round_to(format, truth.re) == truth.re &&
                                 round_to(format, truth.im) == truth.im;
  if (needs_no_rounding) return truth.error;
  // What is rounded is the computed value, which may be far larger than the true one.
  const auto spacing = [&](Wide error) {
    return ulp(format, std::isfinite(error) ? std::max(truth.size(), error) : truth.size());
  };
  return truth.error + profile.output_ulps * Error{spacing(truth.error.tight), spacing(truth.error.hard)};
}

ElementFit fit_element(Number observed, const Bounded<Wide>& truth, DType dtype, const Profile& profile) {
  if ((truth.flags & kUnspecified) != 0 || std::isinf(truth.error.hard)) return kUndecided;
  if (!is_inexact(dtype)) return excused(fit_integer(observed, truth, dtype), truth.flags);
  // Any other number that an overflow can give shows in an evaluation that overflows. A step that is still
  // out of range there, such as a factorisation, may give anything.
  const bool is_lost = !is_finite(observed) || magnitude(observed) < format_of(dtype).min_normal;
  return excused(fit_float(observed, truth, dtype, profile),
                 is_lost || profile.overflows ? truth.flags : truth.flags & ~kOutOfRange);
}

ElementFit fit_identity(const Bounded<Wide>& left, const Bounded<Wide>& right) {
  const Error allowed = left.error + right.error;
  if ((right.flags & kUnspecified) != 0 || std::isinf(allowed.hard)) return kUndecided;
  if (!is_finite(right.number())) return excused(fit_not_finite(left.number(), right), right.flags);
  if (!is_finite(left.number())) return excused(wrong_class(left.number(), allowed), right.flags);
  return excused(fit_distance(magnitude({left.re - right.re, left.im - right.im}), allowed), right.flags);
}

}  // namespace ulpfuzz
