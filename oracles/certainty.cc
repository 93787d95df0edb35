#include "oracles/certainty.h"

#include "oracles/nearness.h"
#include "oracles/relaxations.h"

namespace ulpfuzz {
namespace {

// An error under this share of the inputs cannot hide a dropped or misplaced term, even if the terms cancel.
constexpr Extended kUnderTerms = 0x1p-10L;

}  // namespace

Extended Certainties::scale() {
  if (scale_) return *scale_;
  std::vector<Extended> sizes;
  if (samples_ != nullptr) {
    for (const auto& [value, error] : *samples_) sizes.push_back(std::fabs(value));
  } else if (const Array<Extended>* whole =
                 reference_.of(test_.formula.outputs[output_].reference, profile_)) {
    for (std::int64_t i = 0; i < observed_.count(); i += observed_.count() / kMostSized | 1)
      sizes.push_back(whole->at(unflatten(i, whole->shape)).size());
  } else {
    for (const auto& [flat, element] : reference_.samples_of(output_, profile_))
      sizes.push_back(element.size());
  }
  // A result that cancels to nothing has no scale but that of its terms.
  if (!sizes.empty() && std::ranges::max(sizes) == 0) return *(scale_ = kUnderTerms * smallest_term());
  return *(scale_ = quantile_of(std::move(sizes), kScaleShare, observed_.dtype));
}

// Returns the smallest of the inputs' lower quartiles.
Extended Certainties::smallest_term() {
  if (smallest_term_) return *smallest_term_;
  Extended least = kInfinity;
  for (const Input& input : test_.drawn.inputs) {
    const Extended size = is_inexact(input.tensor->dtype) ? quantile_of(*input.tensor, 0.25) : 0;
    if (size > 0) least = std::min(least, size);
  }
  return *(smallest_term_ = std::isfinite(least) ? least : 0);
}

// Whether another side of a comparison, or the user's own reference, returned nearly the same value.
bool Certainties::has_peer(std::int64_t flat) {
  if (!results_) results_ = reference_.results_for(output_);
  return std::ranges::any_of(*results_, [&](const Tensor* each) {
    return each != &observed_ &&
           closeness(observed_.at(flat), each->at(flat), scale(), observed_.dtype) == Closeness::kNear;
  });
}

// Either derivative is right at a kink or a tie, so a bound that is wide only for that reason still decides
// the element.
bool Certainties::is_at_kink(std::int64_t flat, const Bounded<Extended>& reference) {
  if (test_.drawn.derivatives.empty() || !std::isfinite(reference.error.hard) ||
      (reference.flags & (kPastRange | kIndeterminate)) != 0)
    return false;
  Profile one_sided = profile_;
  one_sided.picks_a_side = true;
  const auto element =
      reference_.at(test_.formula.outputs[output_].reference, unflatten(flat, observed_.shape), one_sided);
  return element && 64 * element->error.hard < reference.error.hard;
}

bool Certainties::is_gross(Number observed, Number expected) {
  // The first test is cheap, and most elements then need no scale.
  return closeness(observed, expected, 0, observed_.dtype) == Closeness::kGross &&
         closeness(observed, expected, scale(), observed_.dtype) == Closeness::kGross;
}

Certainty Certainties::of_outcome(std::int64_t flat, const Bounded<Extended>& reference,
                                  const ElementOutcome& outcome) {
  const bool passes = outcome.outcome == Outcome::kPass;
  if (passes && outcome.error <= kGrossShare * reference.size()) return Certainty::kDecided;
  const Certainty certainty = by_nearness(flat, reference, passes);
  if (certainty != Certainty::kDecided || passes || policy_.is_asked_about) return certainty;
  // A search can go on to another case, so it takes only the surest nearness: a result that has two thirds of
  // the digits of a true value which the op specifies is right, however wide its bound.
  const bool is_true =
      (reference.flags & (kUnspecified | kIndeterminate)) == 0 &&
      closeness(observed_.at(flat), reference.number(), 0, observed_.dtype) == Closeness::kNear;
  return is_true ? Certainty::kDecided : Certainty::kUndecided;
}

Certainty Certainties::by_nearness(std::int64_t flat, const Bounded<Extended>& reference, bool passes) {
  const Number observed = observed_.at(flat);
  const Number expected = is_inexact(observed_.dtype) && !is_finite(observed)
                              ? convert(observed_.dtype, reference.number())
                              : reference.number();
  if (passes && (!is_finite(observed) || !is_gross(observed, expected))) return Certainty::kDecided;
  // A function has no derivative where it is not finite, as at a masked score, and zero then does no harm.
  if (!test_.drawn.derivatives.empty() && (reference.flags & kUnspecified) != 0 && magnitude(observed) == 0 &&
      !is_finite(expected))
    return Certainty::kDecided;
  const Closeness how = closeness(observed, expected, scale(), observed_.dtype);
  const Extended error = magnitude({observed.re - expected.re, observed.im - expected.im});
  const bool is_one_step = test_.drawn.steps.size() == 1 && !policy_.has_hidden_steps;
  if (how == Closeness::kNear || (is_one_step && error <= kUnderTerms * smallest_term()) || has_peer(flat) ||
      is_at_kink(flat, reference))
    return Certainty::kDecided;
  // An integer may be off by one if the number that it is rounded from is near a tie.
  const bool is_near_tie = !is_inexact(observed_.dtype) && error <= 1 && observed_.dtype != DType::kBool;
  // Where the op leaves the result open, a search learns nothing from the difference.
  const bool is_open = !policy_.is_asked_about && (reference.flags & (kUnspecified | kIndeterminate)) != 0;
  const bool has_overflowed = !policy_.is_asked_about && !is_inexact(observed_.dtype);
  return how == Closeness::kGross && !is_near_tie && !is_open && !has_overflowed ? Certainty::kInconclusive
                                                                                 : Certainty::kUndecided;
}

Certainty Certainties::of_verdict(const Verdict& verdict) {
  if (verdict.outcome == Outcome::kFail || !is_gross(verdict.observed, verdict.expected))
    return Certainty::kDecided;
  // Drawn values often overflow in sound code. A user who got infinity or zero for a number still has no
  // answer.
  if (policy_.has_given_values && !has_peer(wrapped_position(verdict.index, observed_.shape)))
    return Certainty::kInconclusive;
  if (!is_finite(verdict.expected)) return Certainty::kDecided;
  const bool is_extreme = !is_ordinary(
      format_of(is_inexact(observed_.dtype) ? profile_.accumulator_of(observed_.dtype) : DType::kFloat64),
      magnitude(verdict.expected));
  // The formula itself overflows here, so infinity or NaN is just what the formula gives.
  const bool overflows =
      (verdict.relaxation_id() == kLeavesRange || verdict.relaxation_id() == kLeavesHalfRange) &&
      !is_finite(verdict.observed);
  return is_extreme || overflows ? Certainty::kDecided : Certainty::kInconclusive;
}

}  // namespace ulpfuzz
