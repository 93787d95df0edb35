#include <algorithm>
#include <cmath>

#include "oracles/nearness.h"
#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

// Two targets may differ on an element by the sum of their bounds. Returns nothing if any value is legal.
std::optional<Extended> allowed_apart(const Bounded<Extended>& a, const Bounded<Extended>& b, DType dtype,
                                      const Profile& profile_a, const Profile& profile_b) {
  const bool overflows = is_finite(a.number()) && !identical(convert(dtype, a.number()), a.number()) &&
                         (!is_inexact(dtype) || a.size() + a.error.hard > format_of(dtype).max);
  if ((a.flags & (kUnspecified | kOutOfRange | kPole)) != 0 || std::isinf(a.error.hard) || overflows)
    return std::nullopt;
  if (!is_finite(a.number())) return is_inexact(dtype) ? std::optional(kInfinity) : std::nullopt;
  return allowance(a, dtype, profile_a).hard + allowance(b, dtype, profile_b).hard;
}

// On less moderate values, an unknown function may overflow or meet a pole in only one version.
bool has_moderate_inputs(const TestCase& test) {
  return std::ranges::all_of(test.drawn.inputs, [](const Input& input) {
    const Tensor& tensor = *input.tensor;
    for (std::int64_t i = 0; is_inexact(tensor.dtype) && i < tensor.count(); ++i) {
      const Extended size = magnitude(tensor.at(i));
      if (size != 0 && !(size >= 0x1p-14L && size <= 0x1p7L)) return false;
    }
    return true;
  });
}

// Estimates the rounding error left in a result that cancels to zero, from the size of the smallest input.
Extended noise_of(const TestCase& test, DType dtype) {
  if (!is_inexact(dtype)) return 0;
  Extended least = kInfinity;
  for (const Input& input : test.drawn.inputs) {
    const Extended size = is_inexact(input.tensor->dtype) ? quantile_of(*input.tensor, kScaleShare) : 0;
    if (size > 0) least = std::min(least, size);
  }
  return std::isfinite(least) ? least * std::sqrt(format_of(dtype).unit_roundoff) : 0;
}

// Compares target `later` with target `earlier`. Nothing says which is wrong, so the later is blamed.
class Pair {
 public:
  Pair(const std::vector<Witness>& witnesses, std::size_t earlier, std::size_t later)
      : witnesses_(witnesses), earlier_(earlier), later_(later) {}

  void compare(std::vector<Judgement>& judgements) const {
    const std::vector<Tensor>& a = witnesses_[earlier_].returned()->outputs;
    const std::vector<Tensor>& b = witnesses_[later_].returned()->outputs;
    const std::vector<Output>& outputs = test_.formula.outputs;
    const bool is_unjudged = judgements[later_].elements == 0;
    Judgement found;
    found.is_inconclusive = policy_.is_asked_about && a.size() != b.size();
    for (std::size_t i = 0; i < std::min({a.size(), b.size(), outputs.size()}); ++i) {
      // What only checks constrain, such as a singular vector's sign, may differ.
      const bool is_free = !outputs[i].reference && test_.op().has_reference();
      const bool has_form = (a[i].shape == outputs[i].shape || !test_.has_known_form()) &&
                            b[i].shape == a[i].shape && a[i].dtype == b[i].dtype;
      // A script's call is judged only if all of its outputs are.
      if (!has_form && policy_.is_asked_about) found.is_inconclusive = true;
      if (has_form && !is_free && !outputs[i].is_arbitrary && (is_unjudged || a[i] != b[i]))
        compare_output(static_cast<int>(i), a[i], b[i], found);
    }
    for (Verdict& verdict : found.verdicts) judgements[later_].add(std::move(verdict));
    for (const std::size_t target : {earlier_, later_}) {
      if (judgements[target].elements > 0) continue;
      judgements[target].elements = found.elements;
      judgements[target].decided = found.decided;
      judgements[target].is_inconclusive = found.is_inconclusive;
    }
  }

 private:
  void compare_output(int which, const Tensor& a, const Tensor& b, Judgement& found) const {
    const Profile& profile_a = policy_.targets[earlier_]->profile;
    const Profile& profile_b = policy_.targets[later_]->profile;
    const NodeId formula = test_.formula.outputs[which].reference;
    const Array<Extended>* reference_a = reference_.of(formula, profile_a);
    const Array<Extended>* reference_b = reference_.of(formula, profile_b);
    found.elements += a.count();
    const bool are_sides = policy_.has_sides();
    if (are_sides && (reference_a == nullptr || reference_b == nullptr) &&
        (policy_.is_asked_about || has_moderate_inputs(test_)))
      return compare_sides(which, a, b, found);
    if (formula && (reference_a == nullptr || reference_b == nullptr)) return;
    const auto compare = [&](std::int64_t flat, std::optional<Extended> allowed) {
      if (!allowed) return;
      found.decided += std::isfinite(*allowed) ? 1 : 0;
      const Number x = a.at(flat);
      const Number y = b.at(flat);
      const bool same_class = is_finite(x) == is_finite(y) && has_nan(x) == has_nan(y);
      const Extended apart = same_class ? magnitude({x.re - y.re, x.im - y.im}) : kInfinity;
      if (same_class && !(apart > *allowed)) return;
      found.add({Outcome::kSuspect, OracleName::kDifferential, Symptom::kDisagrees,
                 PeerValue{policy_.targets[earlier_]->name}, which, unflatten(flat, a.shape), y, x, apart,
                 both(*allowed)});
    };
    std::int64_t flat = 0;
    if (formula) {
      walk_together<Extended, 2>(a.shape, {*reference_a, *reference_b}, [&](const auto& at) {
        compare(flat++,
                allowed_apart((*reference_a)[at[0]], (*reference_b)[at[1]], a.dtype, profile_a, profile_b));
      });
    }
    // With no formula there is no bound: integers must be equal, and floats of one class.
    for (; flat < a.count(); ++flat) compare(flat, is_inexact(a.dtype) ? kInfinity : 0);
  }

  // With no bound, the old side stands for the reference: a gross difference fails, and a near result is
  // decided.
  void compare_sides(int which, const Tensor& a, const Tensor& b, Judgement& found) const {
    const Extended scale = quantile_of(a, kScaleShare);
    const Extended noise = noise_of(test_, a.dtype);
    for (std::int64_t flat = 0; flat < a.count(); ++flat) {
      const Number x = a.at(flat);
      const Number y = b.at(flat);
      const Closeness how = closeness(y, x, scale, a.dtype);
      if (how == Closeness::kNear) {
        ++found.decided;
        continue;
      }
      const Extended apart = is_finite(x) && is_finite(y) ? magnitude({x.re - y.re, x.im - y.im}) : kInfinity;
      // A new side that is finite where the old one was not has most likely been fixed.
      const bool fails = how == Closeness::kGross && apart > noise && is_finite(x);
      found.is_inconclusive = true;
      if (!fails && !policy_.is_asked_about && is_inexact(a.dtype) && std::isfinite(apart)) continue;
      found.add({fails ? Outcome::kFail : Outcome::kSuspect, OracleName::kDifferential, Symptom::kDisagrees,
                 PeerValue{policy_.targets[earlier_]->name}, which, unflatten(flat, a.shape), y, x, apart,
                 both(is_finite(x) ? std::min(apart / 2, std::max(magnitude(x), scale) / 8) : 0)});
    }
  }

  const std::vector<Witness>& witnesses_;
  const TestCase& test_ = witnesses_.front().test;
  const Policy& policy_ = witnesses_.front().policy;
  ReferenceValues& reference_ = witnesses_.front().reference;
  std::size_t earlier_;
  std::size_t later_;
};

// Returns the message with which the call was refused, or null if it was not refused.
const std::string* refusal_in(const Observation& observation) {
  if (const auto* unsupported = std::get_if<Unsupported>(&observation))
    return unsupported->is_skipped ? nullptr : &unsupported->message;
  const auto* raised = std::get_if<Raised>(&observation);
  return raised == nullptr || raised->is_internal_assert ? nullptr : &raised->message;
}

// A newer version that refuses what an older one got right has regressed. An older one that refuses
// merely lacks the feature, and so does another device that says so.
void judge_refusal(const std::vector<Witness>& witnesses, std::size_t refusing, std::size_t right,
                   Judgement& judgement) {
  const std::vector<const TargetInfo*>& targets = witnesses.front().policy.targets;
  const std::string* message = refusal_in(witnesses[refusing].observation);
  const TargetInfo& refuser = *targets[refusing];
  const bool regressed = is_older(*targets[right], refuser);
  const bool is_odd = refuser.version == targets[right]->version &&
                      std::holds_alternative<Raised>(witnesses[refusing].observation);
  if (message == nullptr || !(regressed || is_odd)) return;
  const bool lacks_feature = refuser.device != targets[right]->device &&
                             std::holds_alternative<Unsupported>(witnesses[refusing].observation);
  // A device that a module registers may lack most operators, and the counts of each op say which.
  if (lacks_feature && !refuser.is_on_cpu() && !refuser.is_cuda()) return;
  const bool is_certain = regressed && !lacks_feature && witnesses.front().test.op().has_reference();
  judgement.add({is_certain ? Outcome::kFail : Outcome::kSuspect, OracleName::kDifferential, Symptom::kRaises,
                 Raised{*message}});
}

}  // namespace

void judge_peers(const std::vector<Witness>& witnesses, std::vector<Judgement>& judgements) {
  std::vector<std::size_t> unblamed;
  for (std::size_t i = 0; i < judgements.size(); ++i) {
    if (witnesses[i].returned() != nullptr && judgements[i].verdicts.empty()) unblamed.push_back(i);
  }
  for (const std::size_t right : unblamed) {
    if (!judgements[right].is_judged() && judgements[right].elements > 0) continue;
    for (std::size_t i = 0; i < judgements.size(); ++i) judge_refusal(witnesses, i, right, judgements[i]);
  }
  for (std::size_t i = 1; i < unblamed.size(); ++i)
    Pair(witnesses, unblamed.front(), unblamed[i]).compare(judgements);
}

}  // namespace ulpfuzz
