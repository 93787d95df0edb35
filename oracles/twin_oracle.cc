// Two results that fit one formula differ by at most the sum of their bounds, and past that the formula says
// which is wrong. With no formula, the bound is what a rounding of the inputs was seen to do.

#include <fmt/format.h>

#include "core/program/text.h"
#include "oracles/nearness.h"
#include "oracles/relaxations.h"

namespace ulpfuzz {
namespace {

// A few perturbed runs only sample the effect of rounding the inputs, so the bound is this multiple of it.
constexpr Extended kSpreadFactor = 16;
// Rounding cannot explain a difference of more than this many such bounds.
constexpr Extended kGrossFactor = 64;
// The hard bound of a library function, in ULPs.
constexpr Extended kModelFactor = 8;

// The distance is infinite between numbers of different classes.
Extended distance_between(Number a, Number b) {
  if (is_finite(a) && is_finite(b)) return magnitude({a.re - b.re, a.im - b.im});
  return (has_nan(a) && has_nan(b)) || (a.re == b.re && a.im == b.im) ? 0 : kInfinity;
}

Extended largest_finite(const Tensor& tensor) {
  Extended largest = 0;
  for (std::int64_t i = 0; i < tensor.count(); ++i)
    largest = is_finite(tensor.at(i)) ? std::max(largest, magnitude(tensor.at(i))) : largest;
  return largest;
}

// A formula with the epsilon or the least normal number of its dtype, such as a default guard or a clamp,
// does not hold for the same call in a wider dtype.
bool has_limit_of_dtype(const Graph& graph, DType dtype) {
  const Format& format = format_of(real_dtype(dtype));
  const Extended epsilon = 2 * format.unit_roundoff;
  const std::array limits = {epsilon, 1 - epsilon, format.min_normal};
  for (int i = 0; i < graph.size(); ++i) {
    const Node& node = graph[{i}];
    if (node.primitive == Primitive::kConstant && std::ranges::count(limits, node.constant) > 0) return true;
  }
  return false;
}

class TwinComparison {
 public:
  explicit TwinComparison(const Witness& witness) : witness_(witness) {
    // Either derivative passes at a kink, but equal elements of one call must get the same derivative.
    profile_.picks_a_side = test_.drawn.twin.relation == Relation::kItems &&
                            !test_.drawn.derivatives.empty() &&
                            test_.formula.graph.is_pointwise(output_.reference);
  }

  Judgement run() {
    judgement_.elements = own_.count();
    if (own_.shape != twin_.shape) {
      differs_in_form(Symptom::kShape, "shape " + tuple_text(own_.shape), tuple_text(twin_.shape));
    } else if (own_.dtype != twin_.dtype) {
      differs_in_form(Symptom::kDType, std::string(name_of(own_.dtype)), name_of(twin_.dtype));
    } else if (kind_of(test_.drawn.twin.relation).has(RelationKind::kHasNoValues)) {
      judgement_.decided = judgement_.elements;
    } else if (test_.drawn.twin.relation == Relation::kModel) {
      by_model();
    } else if (!output_.reference) {
      by_spread();
    } else if (own_.shape == output_.shape && own_.dtype == output_.dtype && own_.count() > 0) {
      by_formula();
    }
    return std::move(judgement_);
  }

 private:
  [[nodiscard]] OracleName oracle() const {
    return test_.drawn.derivatives.empty() ? OracleName::kMetamorphic : OracleName::kGradient;
  }

  void differs_in_form(Symptom symptom, const std::string& own, std::string_view other) {
    judgement_.elements = judgement_.decided = 1;
    // An unknown op may choose its form by its inputs' layout or dtype. A model is what the user asked for.
    const bool is_certain = test_.has_known_form() || test_.drawn.twin.relation == Relation::kModel;
    Verdict verdict{
        is_certain ? Outcome::kFail : Outcome::kSuspect, oracle(), symptom,
        WrongForm{fmt::format("{}, but {} {}", own, other, kind_of(test_.drawn.twin.relation).words)}};
    verdict.is_of_twins = true;
    judgement_.add(std::move(verdict));
  }

  [[nodiscard]] Verdict disagreement(Outcome outcome, std::int64_t flat, Extended apart,
                                     Extended allowed) const {
    Verdict verdict{outcome,
                    oracle(),
                    Symptom::kRelation,
                    TwinValue{twin_.at(flat)},
                    0,
                    unflatten(flat, own_.shape),
                    own_.at(flat),
                    twin_.at(flat),
                    apart,
                    both(allowed)};
    verdict.is_of_twins = true;
    return verdict;
  }

  void by_formula() {
    if (test_.drawn.twin.relation == Relation::kWider && has_limit_of_dtype(test_.formula.graph, own_.dtype))
      return;
    const Output& other = test_.formula.twin.value();
    const Array<Extended>* left = reference_.of(output_.reference, profile_);
    const Array<Extended>* right = reference_.of(other.reference, profile_);
    if (left == nullptr || right == nullptr) return;
    // A sum that overflows in one layout and not in another is kept in too narrow a dtype.
    const bool is_other_sum =
        test_.drawn.twin.relation == Relation::kLayout &&
        !test_.formula.graph.is_pointwise(test_.formula.step_outputs.front().front().reference);
    const Witness on_one_side{test_, witness_.policy, reference_, profile_, witness_.observation};
    Relaxer relaxer(on_one_side, is_other_sum ? kFactorsLeaveRange : "");
    const auto compare = [&](std::int64_t flat, const Bounded<Extended>& a, const Bounded<Extended>& b,
                             std::int64_t copies) {
      const ElementOutcome own = judge_element(own_.at(flat), a, own_.dtype, profile_);
      const ElementOutcome twin = judge_element(twin_.at(flat), b, own_.dtype, profile_);
      const Error allowed = allowance(a, own_.dtype, profile_) + allowance(b, own_.dtype, profile_);
      // Outside a law's domain, its sides truly differ.
      const Extended truly_apart = distance_between(a.number(), b.number());
      if (truly_apart > allowed.tight / 16) return;
      if (test_.drawn.twin.relation == Relation::kScale && !is_ordinary(format_of(own_.dtype), a.size()))
        return;
      if (own.outcome != Outcome::kUndecided && twin.outcome != Outcome::kUndecided)
        judgement_.decided += copies;
      const Extended apart = distance_between(own_.at(flat), twin_.at(flat));
      if (std::max(own.outcome, twin.outcome) != Outcome::kFail || apart <= allowed.hard + truly_apart)
        return;
      Verdict verdict = disagreement(Outcome::kFail, flat, apart, allowed.hard + truly_apart);
      const auto stands = [&](const std::optional<Verdict>& failure) {
        if (!failure) judgement_.is_inconclusive = true;
        return failure && failure->outcome == Outcome::kFail;
      };
      const bool is_own_wrong = own.outcome == Outcome::kFail &&
                                stands(relaxer.verdict_on(output_, verdict.index, verdict.observed, a, own));
      const bool is_twin_wrong = twin.outcome == Outcome::kFail &&
                                 stands(relaxer.verdict_on(other, verdict.index, twin_.at(flat), b, twin));
      if ((!is_own_wrong && !is_twin_wrong) ||
          (is_other_sum && std::min(own.outcome, twin.outcome) == Outcome::kFail))
        return;
      verdict.expected = a.number();
      using enum TwinValue::Blame;
      verdict.evidence = TwinValue{twin_.at(flat), is_own_wrong ? (is_twin_wrong ? kBoth : kResult) : kTwin};
      judgement_.add(std::move(verdict));
    };
    if (left->is_uniform() && right->is_uniform() && is_uniform(own_) && is_uniform(twin_))
      return compare(0, (*left)[left->offset], (*right)[right->offset], own_.count());
    std::int64_t flat = 0;
    walk_together<Extended, 2>(own_.shape, {*left, *right},
                               [&](const auto& at) { compare(flat++, (*left)[at[0]], (*right)[at[1]], 1); });
  }

  // A factor's sign can flip exactly at the input, and an element that is zero there does not show the jump.
  [[nodiscard]] bool has_jump() const {
    Extended derivative = 0;
    Extended spread = 0;
    for (std::int64_t i = 0; i < twin_.count(); ++i) {
      derivative = std::max(derivative, magnitude(twin_.at(i)));
      spread = std::max(spread, magnitude(returned_.twins.back().at(i)));
    }
    return spread > derivative;
  }

  // The spread covers a sound implementation's whole error, except for that of a sum from left to right.
  void by_model() {
    const Tensor& spread = returned_.twins.back();
    if (spread.shape != own_.shape) return;
    const bool is_float = is_inexact(own_.dtype);
    const Extended largest = largest_finite(twin_);
    const Extended rounding = is_float ? ulp(format_of(own_.dtype), largest) : 0;
    const Extended scale = quantile_of(twin_, kScaleShare);
    std::int64_t longest = 1;
    for (const Input& input : test_.drawn.inputs) {
      for (const std::int64_t size : input.tensor->shape) longest = std::max(longest, size);
    }
    const Extended of_accumulator =
        is_float ? ulp(format_of(profile_.accumulator_of(own_.dtype)), 1) / ulp(format_of(own_.dtype), 1) : 0;
    for (std::int64_t i = 0; i < own_.count(); ++i) {
      const Extended unit = magnitude(spread.at(i)) + rounding;
      const Extended allowed = (kModelFactor + static_cast<Extended>(longest) * of_accumulator) * unit;
      if (!std::isfinite(allowed) || !is_finite(twin_.at(i))) continue;
      judgement_.decided += allowed <= largest || !is_float ? 1 : 0;
      const Extended apart = distance_between(own_.at(i), twin_.at(i));
      const bool fails = apart > 2 * allowed;
      judgement_.is_inconclusive =
          judgement_.is_inconclusive ||
          (!fails && closeness(own_.at(i), twin_.at(i), scale, own_.dtype) == Closeness::kGross);
      if (apart <= allowed) continue;
      judgement_.add(
          disagreement(fails ? Outcome::kFail : Outcome::kSuspect, i, apart, fails ? 2 * allowed : allowed));
    }
  }

  void by_spread() {
    const bool is_exact = returned_.twins.size() == 1;
    if (!is_exact && returned_.twins.back().shape != own_.shape) return;
    // What only checks constrain, such as a factor's sign, may differ between two ways of computing it.
    // And an unknown op may depend on its inputs' layout or dtype by design.
    const bool is_free = !test_.has_known_form() || (test_.op().has_reference() && !test_.op().is_random() &&
                                                     !replaces_formula(test_.drawn.twin.relation));
    const Extended largest = largest_finite(own_);
    if (test_.drawn.twin.relation == Relation::kDifferences && has_jump()) return;
    const Extended rounding = is_inexact(own_.dtype) ? ulp(format_of(own_.dtype), largest) : 0;
    // A derivative whose terms cancel is left with their rounding, which no nudge of the inputs shows.
    const Extended residue =
        test_.drawn.derivatives.empty()
            ? 0
            : ulp(format_of(own_.dtype),
                  largest_finite(*test_.drawn.inputs[test_.drawn.derivatives.front().seed].tensor));
    for (std::int64_t i = 0; i < own_.count(); ++i) {
      const Extended allowed =
          is_exact ? 0 : kSpreadFactor * (magnitude(returned_.twins.back().at(i)) + rounding);
      // Beside a pole or a jump, differences say nothing.
      const bool is_rough =
          test_.drawn.twin.relation == Relation::kDifferences && allowed > magnitude(twin_.at(i)) / 16;
      if (!std::isfinite(allowed) || is_rough) continue;
      judgement_.decided += allowed <= largest ? 1 : 0;
      const Extended apart = distance_between(own_.at(i), twin_.at(i));
      if (apart <= allowed) continue;
      const bool is_gross =
          apart > kGrossFactor * std::max(allowed, residue) && (is_exact || std::isfinite(apart));
      judgement_.add(
          disagreement(is_gross && !is_free ? Outcome::kFail : Outcome::kSuspect, i, apart, allowed));
    }
  }

  const Witness& witness_;
  const TestCase& test_ = witness_.test;
  const Returned& returned_ = *witness_.returned();
  const Tensor& own_ = returned_.outputs.front();
  const Tensor& twin_ = returned_.twins.front();
  Profile profile_ = witness_.profile;
  ReferenceValues& reference_ = witness_.reference;
  const Output& output_ = test_.formula.outputs.front();
  Judgement judgement_;
};

}  // namespace

void judge_twin(const Witness& witness, Judgement& judgement) {
  const Returned& returned = *witness.returned();
  // A result that is wrong by itself needs no twin to show it.
  if (returned.twins.empty() || returned.outputs.size() != 1 || judgement.fails()) return;
  Judgement found = TwinComparison(witness).run();
  for (Verdict& verdict : found.verdicts) judgement.add(std::move(verdict));
  // A twin that agrees does not settle a result that the formula has left inconclusive.
  if (judgement.is_judged() || (judgement.is_inconclusive && witness.test.formula.outputs.front().reference))
    return;
  judgement.elements = found.elements;
  judgement.decided = found.decided;
  judgement.is_inconclusive = found.is_inconclusive;
}

}  // namespace ulpfuzz
