#include "oracles/doubt.h"

#include "oracles/excuses.h"
#include "oracles/kernel_freedom.h"
#include "oracles/nearness.h"

namespace ulpfuzz {
namespace {

// An error this far under the inputs cannot hide a dropped or misplaced term, however the result cancels.
constexpr Wide kUnderTerms = 0x1p-10L;

}  // namespace

Doubts::Doubts(const Trial& trial, Truth& truth, const Profile& profile, std::size_t output,
               const Tensor& observed)
    : trial_(trial),
      truth_(truth),
      profile_(profile),
      output_(output),
      observed_(observed),
      is_asked_about_(trial.is_recorded || is_users_kernel(trial)) {}

Wide Doubts::scale() {
  if (scale_) return *scale_;
  std::vector<Wide> sizes;
  if (const Array<Wide>* whole = truth_.of(trial_.formula.outputs[output_].truth, profile_)) {
    for (std::int64_t i = 0; i < observed_.count(); i += observed_.count() / kMostSized | 1)
      sizes.push_back(whole->at(unflatten(i, whole->shape)).size());
  } else {
    for (const auto& [flat, element] : truth_.samples_of(output_, profile_)) sizes.push_back(element.size());
  }
  // A result that cancels to nothing has no scale but that of its terms.
  if (!sizes.empty() && std::ranges::max(sizes) == 0) return *(scale_ = kUnderTerms * smallest_term());
  return *(scale_ = quantile_of(std::move(sizes), kScaleShare, observed_.dtype));
}

// The lower quartile of the input that has the least.
Wide Doubts::smallest_term() {
  if (smallest_term_) return *smallest_term_;
  Wide least = kInfinity;
  for (const Input& input : trial_.drawn.inputs) {
    const Wide size = is_inexact(input.tensor->dtype) ? quantile_of(*input.tensor, 0.25) : 0;
    if (size > 0) least = std::min(least, size);
  }
  return *(smallest_term_ = std::isfinite(least) ? least : 0);
}

// Another side of a comparison, or the user's own reference, has given nearly the same.
bool Doubts::has_peer(std::int64_t flat) {
  if (!results_) results_ = truth_.results_for(output_);
  return std::ranges::any_of(*results_, [&](const Tensor* each) {
    return each != &observed_ &&
           closeness(observed_.at(flat), each->at(flat), scale(), observed_.dtype) == Closeness::kNear;
  });
}

// Either slope is right at a kink or a tie, so a bound that is wide for that reason alone is no weak one.
bool Doubts::is_at_kink(std::int64_t flat, const Bounded<Wide>& truth) {
  if (trial_.drawn.derivatives.empty() || !std::isfinite(truth.error.hard) ||
      (truth.flags & (kPastRange | kIndeterminate)) != 0)
    return false;
  Profile one_sided = profile_;
  one_sided.picks_a_side = true;
  const auto element =
      truth_.at(trial_.formula.outputs[output_].truth, unflatten(flat, observed_.shape), one_sided);
  return element && 64 * element->error.hard < truth.error.hard;
}

bool Doubts::is_gross(Number observed, Number expected) {
  // The first test is cheap, and spares most elements the second.
  return closeness(observed, expected, 0, observed_.dtype) == Closeness::kGross &&
         closeness(observed, expected, scale(), observed_.dtype) == Closeness::kGross;
}

Certainty Doubts::of_fit(std::int64_t flat, const Bounded<Wide>& truth, const ElementFit& fit) {
  const bool passes = fit.fit == Fit::kPass;
  if (!is_asked_about_) return passes ? Certainty::kDecided : Certainty::kUndecided;
  const Number observed = observed_.at(flat);
  const Number expected = is_inexact(observed_.dtype) && !is_finite(observed)
                              ? convert(observed_.dtype, truth.number())
                              : truth.number();
  if (passes && (!is_finite(observed) || !is_gross(observed, expected))) return Certainty::kDecided;
  // A function has no slope where it is not finite, as at a masked score, and zero then does no harm.
  if (!trial_.drawn.derivatives.empty() && (truth.flags & kUnspecified) != 0 && magnitude(observed) == 0 &&
      !is_finite(expected))
    return Certainty::kDecided;
  const Closeness how = closeness(observed, expected, scale(), observed_.dtype);
  const Wide error = magnitude({observed.re - expected.re, observed.im - expected.im});
  const bool is_one_step = trial_.drawn.steps.size() == 1 && !is_users_kernel(trial_);
  if (how == Closeness::kNear || (is_one_step && error <= kUnderTerms * smallest_term()) || has_peer(flat) ||
      is_at_kink(flat, truth))
    return Certainty::kDecided;
  // An integer may be one off where what it is rounded from is near a tie.
  const bool is_near_tie = !is_inexact(observed_.dtype) && error <= 1 && observed_.dtype != DType::kBool;
  return how == Closeness::kGross && !is_near_tie ? Certainty::kInDoubt : Certainty::kUndecided;
}

Certainty Doubts::of_verdict(const Verdict& verdict) {
  if (verdict.fit == Fit::kFail || !is_finite(verdict.expected) ||
      !is_gross(verdict.observed, verdict.expected))
    return Certainty::kDecided;
  const bool is_extreme = !is_ordinary(
      format_of(is_inexact(observed_.dtype) ? profile_.accumulator_of(observed_.dtype) : DType::kFloat64),
      magnitude(verdict.expected));
  // The formula itself overflows here, so infinity or NaN is its very result.
  const bool overflows = verdict.detail == kLeavesRange && !is_finite(verdict.observed);
  return is_extreme || overflows ? Certainty::kDecided : Certainty::kInDoubt;
}

}  // namespace ulpfuzz
