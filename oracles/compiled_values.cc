#include "oracles/compiled_values.h"

#include <fmt/format.h>

#include <algorithm>

#include "core/program/text.h"
#include "oracles/compiled_norms.h"

namespace ulpfuzz {
namespace {

// A compiled result may err this many times as much as the uncompiled one does at the same element.
constexpr Extended kTimesEager = 4;
// An uncompiled result that is this many allowances off is itself wrong, and excuses nothing.
constexpr Extended kMostEagerAllowances = 16;
// An error of up to this many allowances is only suspect, if it is also under kSlightShare of the value.
constexpr Extended kSuspectAllowances = 16;
constexpr Extended kSlightShare = 0x1p-10L;
// Sound errors are about a twentieth of their allowances by root mean square, and a flip is at most a
// quarter.
constexpr Extended kMostMeanShare = 0.35L;
constexpr std::int64_t kFewestForMean = 32;

bool is_alike(Number a, Number b) { return (has_nan(a) && has_nan(b)) || (a.re == b.re && a.im == b.im); }

Extended apart(Number a, Number b) {
  if (is_alike(a, b)) return 0;
  return is_finite(a) && is_finite(b) ? magnitude({a.re - b.re, a.im - b.im}) : kInfinity;
}

Extended finite_root_mean_square(const Tensor& tensor) {
  Extended squares = 0;
  Extended count = 0;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    const Extended size = magnitude(tensor.at(i));
    if (!std::isfinite(size)) continue;
    squares += size * size;
    ++count;
  }
  return count == 0 ? 0 : std::sqrt(squares / count);
}

Extended finite_median(const Tensor& tensor) {
  std::vector<double> values;
  for (std::int64_t i = 0; i < tensor.count(); ++i) {
    if (const auto value = static_cast<double>(tensor.at(i).re); value > 0 && std::isfinite(value))
      values.push_back(value);
  }
  if (values.empty()) return 0;
  const auto middle = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, middle);
  return *middle;
}

class ValueJudge {
 public:
  ValueJudge(const Tensor& observed, const Leaf& leaf, std::string_view twin)
      : observed_(observed),
        leaf_(leaf),
        twin_(twin),
        eager_(std::get<Tensor>(leaf.value)),
        reference_(leaf.shadow ? leaf.shadow->values : eager_),
        format_(format_of(observed.dtype)),
        scale_(finite_root_mean_square(reference_)),
        usual_spread_(leaf.shadow ? finite_median(leaf.shadow->spread) : 0),
        // The largest of many errors, and the least of many measured spreads, both grow apart slowly.
        spreads_(4 + std::log2(static_cast<Extended>(observed.count())) / 2) {}

  CompiledVerdict run() {
    for (std::int64_t i = 0; i < observed_.count(); ++i) judge_element(i);
    CompiledVerdict verdict{.agreement = agreement_, .rung = leaf_.shadow ? Rung::kShadow : Rung::kPeer};
    const Extended mean_share = measured_ < kFewestForMean ? 0 : std::sqrt(squared_shares_ / measured_);
    if (agreement_ != Agreement::kFails && mean_share > kMostMeanShare) {
      const bool is_slight = std::sqrt(squared_errors_ / measured_) <= kSlightShare * scale_;
      verdict.agreement = is_slight ? Agreement::kSuspect : Agreement::kFails;
    }
    const bool is_too_wide = 10 * undecided_ > observed_.count();
    if (verdict.agreement != Agreement::kFails && is_too_wide) verdict.agreement = by_norms();
    if (verdict.agreement == Agreement::kUndecided) {
      verdict.text = fmt::format(
          "it differs from {} in {}, where one rounding can change the answer or any answer is legal", twin_,
          leaf_.place);
      return verdict;
    }
    if (verdict.fails() && !worst_)
      verdict.text = fmt::format("errs far more than {}, in {}", twin_, leaf_.place);
    if (!worst_) return verdict;
    verdict.element = worst_;
    const Number got = worst_->observed;
    if (has_nan(got)) verdict.symptom = Symptom::kNan;
    if (!has_nan(got) && !is_finite(got)) verdict.symptom = Symptom::kInfinity;
    if (is_finite(got) && !is_finite(worst_->eager)) verdict.symptom = Symptom::kFinite;
    verdict.text = fmt::format("gives {} where {} gives {}, in {}{}", number_text(got, observed_.dtype),
                               twin_, number_text(worst_->eager, observed_.dtype), leaf_.place,
                               worst_->index.empty() ? "" : " at " + tuple_text(worst_->index));
    return verdict;
  }

 private:
  // One flipped element can outweigh all of another run's errors, so only a long tensor has telling norms.
  [[nodiscard]] Agreement by_norms() const {
    if (!leaf_.errors || !std::isfinite(leaf_.errors->spread.largest)) return Agreement::kUndecided;
    const Agreement agreement = judge_norms(*leaf_.errors, observed_.dtype);
    const bool is_telling = agreement == Agreement::kWithinRounding || observed_.count() >= kFewestForMean;
    return is_telling ? std::max(agreement, agreement_) : Agreement::kUndecided;
  }

  // What rounding alone explains at one element, apart from the uncompiled call's own error.
  [[nodiscard]] Extended allowance_at(std::int64_t i, Extended size) const {
    if (!leaf_.shadow) return std::sqrt(format_.unit_roundoff) * std::max(size, scale_);
    const Extended spread = leaf_.shadow->spread.at(i).re;
    if (!is_inexact(observed_.dtype)) return spread;
    // A few replays can all move one element little, so a small spread is raised towards the usual one.
    const Extended floor = std::min(2 * usual_spread_, 16 * spread);
    const Extended flushed = format_of(format_.accumulator).min_normal;
    return spreads_ * spread + floor + 2 * ulp(format_, size) + flushed;
  }

  // The uncompiled call's largest error that the shadow does not explain. Both sides may then share an
  // unstable formula, as a normalisation by scale and shift is for a constant group.
  Extended unexplained_error() {
    if (unexplained_error_) return *unexplained_error_;
    Extended largest = 0;
    for (std::int64_t i = 0; i < eager_.count(); ++i) {
      const Extended error = apart(eager_.at(i), reference_.at(i));
      if (std::isfinite(error) && error > kMostEagerAllowances * allowance_at(i, magnitude(reference_.at(i))))
        largest = std::max(largest, error);
    }
    return unexplained_error_.emplace(largest);
  }

  void judge_element(std::int64_t i) {
    const Number got = observed_.at(i);
    const Number eager = eager_.at(i);
    const Number expected = reference_.at(i);
    const Extended size = is_finite(expected) ? magnitude(expected) : 0;
    const Extended base = allowance_at(i, size);
    const Extended eager_error = apart(eager, expected);
    const bool is_eager_sound = eager_error <= kMostEagerAllowances * base;
    const Extended allowed = base + (is_eager_sound ? kTimesEager * eager_error : 0);
    // Where the shadow does not explain the uncompiled value, that value is only a peer.
    const bool is_peer = !is_eager_sound && is_finite(eager);
    const Extended near_eager = base + (is_peer ? std::sqrt(format_.unit_roundoff) * magnitude(eager) : 0);
    const Extended from_eager = apart(got, eager);
    const Extended error = is_alike(got, convert(observed_.dtype, expected)) ? 0 : apart(got, expected);
    if (std::isfinite(allowed) && error <= allowed && allowed > 0) {
      squared_shares_ += (error / allowed) * (error / allowed);
      squared_errors_ += error * error;
      ++measured_;
    }
    const auto note = [&](Agreement agreement) {
      const Extended share = allowed > 0 ? error / allowed : (error > 0 ? kInfinity : 0);
      if (worst_ && std::pair(agreement, share) <= std::pair(agreement_, worst_share_)) return;
      agreement_ = agreement;
      worst_share_ = share;
      worst_ = {unflatten(i, observed_.shape), observed_.dtype, got, eager, expected, error, allowed};
    };
    if (from_eager == 0) {
      // Nothing rounded on the way to this zero, so its sign was lost.
      const bool has_lost_sign = !identical(got, eager) && !has_nan(got) && !leaf_.is_gradient() &&
                                 leaf_.shadow && leaf_.shadow->spread.at(i).re == 0;
      if (has_lost_sign) note(Agreement::kSuspect);
      return;
    }
    // Where a function or its derivative is not finite, libraries multiply 0 and infinity in any order.
    const bool is_free = leaf_.is_gradient() && (!is_finite(eager) || !is_finite(expected));
    const Extended scale = std::max(size, scale_);
    // A value that is all rounding error, as a gradient that cancels is, has no digits to lose.
    const bool is_too_wide = allowed > scale / 2 && scale > kSlightShare * allowed && from_eager > scale / 16;
    if (error > 0 && (std::isinf(allowed) || (error <= allowed && is_too_wide))) {
      undecided_ += is_free ? 0 : 1;
    } else if (error <= allowed || from_eager <= near_eager || is_free) {
      note(Agreement::kWithinRounding);
    } else {
      const bool is_slight = error <= kSlightShare * scale && (error <= kSuspectAllowances * allowed ||
                                                               error <= kTimesEager * unexplained_error());
      note(is_slight ? Agreement::kSuspect : Agreement::kFails);
    }
  }

  const Tensor& observed_;
  const Leaf& leaf_;
  std::string_view twin_;
  const Tensor& eager_;
  const Tensor& reference_;
  const Format& format_;
  Extended scale_;
  Extended usual_spread_;
  Extended spreads_;

  Agreement agreement_ = Agreement::kWithinRounding;
  std::optional<Extended> unexplained_error_;
  std::optional<CompiledElement> worst_;
  Extended worst_share_ = 0;
  std::int64_t undecided_ = 0;
  std::int64_t measured_ = 0;
  Extended squared_shares_ = 0;
  Extended squared_errors_ = 0;
};

}  // namespace

CompiledVerdict judge_values(const Tensor& observed, const Leaf& eager, std::string_view reference) {
  if (eager.sample) return judge_sample(observed, eager, reference);
  if (observed == std::get<Tensor>(eager.value)) return {};
  return ValueJudge(observed, eager, reference).run();
}

}  // namespace ulpfuzz
