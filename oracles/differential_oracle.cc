#include <algorithm>
#include <cmath>

#include "oracles/nearness.h"
#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

bool is_nan(Number value) { return std::isnan(value.re) || std::isnan(value.im); }

// How far apart two targets may be on one element: the sum of their bounds. Empty where anything goes.
std::optional<Wide> allowed_apart(const Bounded<Wide>& a, const Bounded<Wide>& b, DType dtype,
                                  const Profile& profile_a, const Profile& profile_b) {
  const bool overflows = is_finite(a.number()) && !identical(convert(dtype, a.number()), a.number()) &&
                         (!is_inexact(dtype) || a.size() + a.error.hard > format_of(dtype).max);
  if ((a.flags & (kUnspecified | kOutOfRange | kPole)) != 0 || std::isinf(a.error.hard) || overflows)
    return std::nullopt;
  if (!is_finite(a.number())) return is_inexact(dtype) ? std::optional(kInfinity) : std::nullopt;
  return allowance(a, dtype, profile_a).hard + allowance(b, dtype, profile_b).hard;
}

// On other values an unknown function may overflow, or meet a pole, in one version and not in another.
bool has_moderate_inputs(const Trial& trial) {
  return std::ranges::all_of(trial.drawn.inputs, [](const Input& input) {
    const Tensor& tensor = *input.tensor;
    for (std::int64_t i = 0; is_inexact(tensor.dtype) && i < tensor.count(); ++i) {
      const Wide size = magnitude(tensor.at(i));
      if (size != 0 && !(size >= 0x1p-14L && size <= 0x1p7L)) return false;
    }
    return true;
  });
}

// What a result that cancels to nothing may be left with, by the size of the smallest input.
Wide noise_of(const Trial& trial, DType dtype) {
  if (!is_inexact(dtype)) return 0;
  Wide least = kInfinity;
  for (const Input& input : trial.drawn.inputs) {
    const Wide size = is_inexact(input.tensor->dtype) ? quantile_of(*input.tensor, kScaleShare) : 0;
    if (size > 0) least = std::min(least, size);
  }
  return std::isfinite(least) ? least * std::sqrt(format_of(dtype).unit_roundoff) : 0;
}

// Compares target `later` with target `earlier`, and blames the later one for want of better.
class Pair {
 public:
  Pair(const Evidence& evidence, std::size_t earlier, std::size_t later)
      : evidence_(evidence), earlier_(earlier), later_(later) {}

  void compare(std::vector<Judgement>& judgements) const {
    const std::vector<Tensor>& a = std::get<Returned>(evidence_.observations[earlier_]).outputs;
    const std::vector<Tensor>& b = std::get<Returned>(evidence_.observations[later_]).outputs;
    const std::vector<Output>& outputs = evidence_.trial.formula.outputs;
    const bool is_unjudged = judgements[later_].elements == 0;
    Judgement found;
    found.has_doubt = evidence_.trial.is_recorded && a.size() != b.size();
    for (std::size_t i = 0; i < std::min({a.size(), b.size(), outputs.size()}); ++i) {
      // What only checks constrain, such as a singular vector's sign, may differ.
      const bool is_free = !outputs[i].truth && evidence_.trial.op().has_reference();
      const bool has_form = (a[i].shape == outputs[i].shape || evidence_.trial.op().is_opaque()) &&
                            b[i].shape == a[i].shape && a[i].dtype == b[i].dtype;
      // A script's call is judged only if all of its outputs are.
      if (!has_form && evidence_.trial.is_recorded) found.has_doubt = true;
      if (has_form && !is_free && !outputs[i].is_arbitrary && (is_unjudged || a[i] != b[i]))
        compare_output(static_cast<int>(i), a[i], b[i], found);
    }
    for (Verdict& verdict : found.verdicts) judgements[later_].add(std::move(verdict));
    for (const std::size_t target : {earlier_, later_}) {
      if (judgements[target].elements > 0) continue;
      judgements[target].elements = found.elements;
      judgements[target].decided = found.decided;
      judgements[target].has_doubt = found.has_doubt;
    }
  }

 private:
  void compare_output(int which, const Tensor& a, const Tensor& b, Judgement& found) const {
    const Profile& profile_a = evidence_.targets[earlier_]->profile;
    const Profile& profile_b = evidence_.targets[later_]->profile;
    const NodeId formula = evidence_.trial.formula.outputs[which].truth;
    const Array<Wide>* truth_a = evidence_.truth.of(formula, profile_a);
    const Array<Wide>* truth_b = evidence_.truth.of(formula, profile_b);
    found.elements += a.count();
    const bool are_sides = evidence_.targets[later_]->side != Side::kNone;
    if (are_sides && (truth_a == nullptr || truth_b == nullptr) &&
        (evidence_.trial.is_recorded || has_moderate_inputs(evidence_.trial)))
      return compare_sides(which, a, b, found);
    if (formula && (truth_a == nullptr || truth_b == nullptr)) return;
    const auto compare = [&](std::int64_t flat, std::optional<Wide> allowed) {
      if (!allowed) return;
      found.decided += std::isfinite(*allowed) ? 1 : 0;
      const Number x = a.at(flat);
      const Number y = b.at(flat);
      const bool same_class = is_finite(x) == is_finite(y) && is_nan(x) == is_nan(y);
      const Wide apart = same_class ? magnitude({x.re - y.re, x.im - y.im}) : kInfinity;
      if (same_class && !(apart > *allowed)) return;
      found.add({Fit::kSuspect, OracleName::kDifferential, Symptom::kDisagrees,
                 evidence_.targets[earlier_]->name, which, unflatten(flat, a.shape), y, x, apart,
                 both(*allowed)});
    };
    std::int64_t flat = 0;
    if (formula) {
      walk_together<Wide, 2>(a.shape, {*truth_a, *truth_b}, [&](const auto& at) {
        compare(flat++, allowed_apart((*truth_a)[at[0]], (*truth_b)[at[1]], a.dtype, profile_a, profile_b));
      });
    }
    // With no formula there is no bound: integers must be equal, and floats of one class.
    for (; flat < a.count(); ++flat) compare(flat, is_inexact(a.dtype) ? kInfinity : 0);
  }

  // With no bound, the old side stands for the truth: a gross difference fails, and a near result is decided.
  void compare_sides(int which, const Tensor& a, const Tensor& b, Judgement& found) const {
    const Wide scale = quantile_of(a, kScaleShare);
    const Wide noise = noise_of(evidence_.trial, a.dtype);
    for (std::int64_t flat = 0; flat < a.count(); ++flat) {
      const Number x = a.at(flat);
      const Number y = b.at(flat);
      const Closeness how = closeness(y, x, scale, a.dtype);
      if (how == Closeness::kNear) {
        ++found.decided;
        continue;
      }
      const Wide apart = is_finite(x) && is_finite(y) ? magnitude({x.re - y.re, x.im - y.im}) : kInfinity;
      // A new side that is finite where the old one was not has most likely been fixed.
      const bool fails = how == Closeness::kGross && apart > noise && is_finite(x);
      found.has_doubt = true;
      if (!fails && !evidence_.trial.is_recorded && is_inexact(a.dtype) && std::isfinite(apart)) continue;
      found.add({fails ? Fit::kFail : Fit::kSuspect, OracleName::kDifferential, Symptom::kDisagrees,
                 evidence_.targets[earlier_]->name, which, unflatten(flat, a.shape), y, x, apart,
                 both(is_finite(x) ? std::min(apart / 2, std::max(magnitude(x), scale) / 8) : 0)});
    }
  }

  const Evidence& evidence_;
  std::size_t earlier_;
  std::size_t later_;
};

// Null where the call did not raise.
const std::string* refusal_in(const Observation& observation) {
  if (const auto* unsupported = std::get_if<Unsupported>(&observation))
    return unsupported->is_skipped ? nullptr : &unsupported->message;
  const auto* raised = std::get_if<Raised>(&observation);
  return raised == nullptr || raised->is_internal_assert ? nullptr : &raised->message;
}

// A newer version that refuses what an older one got right has regressed. An older one that refuses
// merely lacks the feature, and so does another device that says so.
void judge_refusal(const Evidence& evidence, std::size_t refusing, std::size_t right, Judgement& judgement) {
  const std::string* message = refusal_in(evidence.observations[refusing]);
  const TargetInfo& refuser = *evidence.targets[refusing];
  const bool regressed = is_older(*evidence.targets[right], refuser);
  const bool is_odd = refuser.version == evidence.targets[right]->version &&
                      std::holds_alternative<Raised>(evidence.observations[refusing]);
  if (message == nullptr || !(regressed || is_odd)) return;
  const bool lacks_feature = refuser.device != evidence.targets[right]->device &&
                             std::holds_alternative<Unsupported>(evidence.observations[refusing]);
  const bool is_certain = regressed && !lacks_feature && evidence.trial.op().has_reference();
  judgement.add(
      {is_certain ? Fit::kFail : Fit::kSuspect, OracleName::kDifferential, Symptom::kRaises, *message});
}

class DifferentialOracle : public Oracle {
 public:
  void judge(const Evidence& evidence, std::vector<Judgement>& judgements) const override {
    std::vector<std::size_t> unblamed;
    for (std::size_t i = 0; i < judgements.size(); ++i) {
      if (std::holds_alternative<Returned>(evidence.observations[i]) && judgements[i].verdicts.empty())
        unblamed.push_back(i);
    }
    for (const std::size_t right : unblamed) {
      if (!judgements[right].is_judged() && judgements[right].elements > 0) continue;
      for (std::size_t i = 0; i < judgements.size(); ++i) judge_refusal(evidence, i, right, judgements[i]);
    }
    for (std::size_t i = 1; i < unblamed.size(); ++i)
      Pair(evidence, unblamed.front(), unblamed[i]).compare(judgements);
  }
};

}  // namespace

std::unique_ptr<Oracle> differential_oracle() { return std::make_unique<DifferentialOracle>(); }

}  // namespace ulpfuzz
