#include "oracles/twins.h"

#include <fmt/format.h>

#include "engine/call/text.h"
#include "oracles/excuses.h"
#include "oracles/nearness.h"

namespace ulpfuzz {
namespace {

// A few trials of a rounding sample its effect, and do not bound it.
constexpr Wide kSpreadFactor = 16;
// Past this many such bounds, rounding is no explanation.
constexpr Wide kGrossFactor = 64;
// The hard bound of a library function, in ULPs.
constexpr Wide kModelFactor = 8;

bool has_nan(Number value) { return std::isnan(value.re) || std::isnan(value.im); }

// Infinite for numbers of different classes.
Wide distance_between(Number a, Number b) {
  if (is_finite(a) && is_finite(b)) return magnitude({a.re - b.re, a.im - b.im});
  return (has_nan(a) && has_nan(b)) || (a.re == b.re && a.im == b.im) ? 0 : kInfinity;
}

Wide largest_finite(const Tensor& tensor) {
  Wide largest = 0;
  for (std::int64_t i = 0; i < tensor.count(); ++i)
    largest = is_finite(tensor.at(i)) ? std::max(largest, magnitude(tensor.at(i))) : largest;
  return largest;
}

class TwinComparison {
 public:
  TwinComparison(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth)
      : trial_(trial),
        returned_(returned),
        own_(returned.outputs.front()),
        twin_(returned.twins.front()),
        profile_(profile),
        truth_(truth),
        output_(trial.formula.outputs.front()) {
    // Either slope passes at a kink, but equal elements of one call must get the same.
    profile_.picks_a_side = trial.drawn.twin.relation == Relation::kItems &&
                            !trial.drawn.derivatives.empty() &&
                            trial.formula.graph.is_pointwise(output_.truth);
  }

  Judgement run() {
    found_.elements = own_.count();
    if (own_.shape != twin_.shape) {
      differs_in_form(Symptom::kShape, "shape " + tuple_text(own_.shape), tuple_text(twin_.shape));
    } else if (own_.dtype != twin_.dtype) {
      differs_in_form(Symptom::kDType, std::string(name_of(own_.dtype)), name_of(twin_.dtype));
    } else if (trial_.drawn.twin.relation == Relation::kMeta) {
      found_.decided = found_.elements;
    } else if (trial_.drawn.twin.relation == Relation::kModel) {
      by_model();
    } else if (!output_.truth) {
      by_spread();
    } else if (own_.shape == output_.shape && own_.dtype == output_.dtype && own_.count() > 0) {
      by_formula();
    }
    return std::move(found_);
  }

 private:
  [[nodiscard]] OracleName oracle() const {
    return trial_.drawn.derivatives.empty() ? OracleName::kMetamorphic : OracleName::kGradient;
  }

  void differs_in_form(Symptom symptom, const std::string& own, std::string_view other) {
    found_.elements = found_.decided = 1;
    Verdict verdict{trial_.op().is_opaque() ? Fit::kSuspect : Fit::kFail, oracle(), symptom,
                    fmt::format("{}, but {} {}", own, other, kind_of(trial_.drawn.twin.relation).words)};
    verdict.is_of_twins = true;
    found_.add(std::move(verdict));
  }

  [[nodiscard]] Verdict disagreement(Fit fit, std::int64_t flat, Wide apart, Wide allowed) const {
    Verdict verdict{fit,
                    oracle(),
                    Symptom::kRelation,
                    "",
                    0,
                    unflatten(flat, own_.shape),
                    own_.at(flat),
                    twin_.at(flat),
                    apart,
                    both(allowed)};
    verdict.is_of_twins = true;
    verdict.twin = twin_.at(flat);
    return verdict;
  }

  void by_formula() {
    const Output& other = trial_.formula.twin.value();
    const Array<Wide>* left = truth_.of(output_.truth, profile_);
    const Array<Wide>* right = truth_.of(other.truth, profile_);
    if (left == nullptr || right == nullptr) return;
    // A sum that overflows in one layout and not in another is kept in too narrow a dtype.
    const bool is_other_sum =
        trial_.drawn.twin.relation == Relation::kLayout &&
        !trial_.formula.graph.is_pointwise(trial_.formula.step_outputs.front().front().truth);
    const Excuses excuses{trial_, truth_, profile_, !is_other_sum};
    const auto compare = [&](std::int64_t flat, const Bounded<Wide>& a, const Bounded<Wide>& b,
                             std::int64_t copies) {
      const ElementFit own = fit_element(own_.at(flat), a, own_.dtype, profile_);
      const ElementFit twin = fit_element(twin_.at(flat), b, own_.dtype, profile_);
      const Error allowed = allowance(a, own_.dtype, profile_) + allowance(b, own_.dtype, profile_);
      // Outside a law's domain, its sides truly differ.
      const Wide truly_apart = distance_between(a.number(), b.number());
      if (truly_apart > allowed.tight / 16) return;
      if (trial_.drawn.twin.relation == Relation::kScale && !is_ordinary(format_of(own_.dtype), a.size()))
        return;
      if (own.fit != Fit::kUndecided && twin.fit != Fit::kUndecided) found_.decided += copies;
      const Wide apart = distance_between(own_.at(flat), twin_.at(flat));
      if (std::max(own.fit, twin.fit) != Fit::kFail || apart <= allowed.hard + truly_apart) return;
      Verdict verdict = disagreement(Fit::kFail, flat, apart, allowed.hard + truly_apart);
      const bool is_own_wrong =
          own.fit == Fit::kFail &&
          excuses.verdict(output_, verdict.index, verdict.observed, a, own).fit == Fit::kFail;
      const bool is_twin_wrong =
          twin.fit == Fit::kFail &&
          excuses.verdict(other, verdict.index, verdict.twin, b, twin).fit == Fit::kFail;
      if ((!is_own_wrong && !is_twin_wrong) || (is_other_sum && std::min(own.fit, twin.fit) == Fit::kFail))
        return;
      verdict.expected = a.number();
      verdict.detail = is_own_wrong ? (is_twin_wrong ? "both are" : "the first is") : "the second is";
      found_.add(std::move(verdict));
    };
    if (left->is_uniform() && right->is_uniform() && is_uniform(own_) && is_uniform(twin_))
      return compare(0, (*left)[left->offset], (*right)[right->offset], own_.count());
    std::int64_t flat = 0;
    walk_together<Wide, 2>(own_.shape, {*left, *right},
                           [&](const auto& at) { compare(flat++, (*left)[at[0]], (*right)[at[1]], 1); });
  }

  // A factor's sign can flip at the very point, and an element that is zero there does not show it.
  [[nodiscard]] bool has_jump() const {
    Wide slope = 0;
    Wide spread = 0;
    for (std::int64_t i = 0; i < twin_.count(); ++i) {
      slope = std::max(slope, magnitude(twin_.at(i)));
      spread = std::max(spread, magnitude(returned_.twins.back().at(i)));
    }
    return spread > slope;
  }

  // The spread is of a sound implementation's whole error, but not of one that sums from left to right.
  void by_model() {
    const Tensor& spread = returned_.twins.back();
    if (spread.shape != own_.shape) return;
    const bool is_float = is_inexact(own_.dtype);
    const Wide largest = largest_finite(twin_);
    const Wide rounding = is_float ? ulp(format_of(own_.dtype), largest) : 0;
    const Wide scale = quantile_of(twin_, kScaleShare);
    std::int64_t longest = 1;
    for (const Input& input : trial_.drawn.inputs) {
      for (const std::int64_t size : input.tensor->shape) longest = std::max(longest, size);
    }
    const Wide of_accumulator =
        is_float ? ulp(format_of(profile_.accumulator_of(own_.dtype)), 1) / ulp(format_of(own_.dtype), 1) : 0;
    for (std::int64_t i = 0; i < own_.count(); ++i) {
      const Wide unit = magnitude(spread.at(i)) + rounding;
      const Wide allowed = (kModelFactor + static_cast<Wide>(longest) * of_accumulator) * unit;
      if (!std::isfinite(allowed) || !is_finite(twin_.at(i))) continue;
      found_.decided += allowed <= largest || !is_float ? 1 : 0;
      const Wide apart = distance_between(own_.at(i), twin_.at(i));
      const bool fails = apart > 2 * allowed;
      found_.has_doubt = found_.has_doubt || (!fails && closeness(own_.at(i), twin_.at(i), scale,
                                                                  own_.dtype) == Closeness::kGross);
      if (apart <= allowed) continue;
      found_.add(disagreement(fails ? Fit::kFail : Fit::kSuspect, i, apart, fails ? 2 * allowed : allowed));
    }
  }

  void by_spread() {
    const bool is_exact = returned_.twins.size() == 1;
    if (!is_exact && returned_.twins.back().shape != own_.shape) return;
    // What only checks constrain, such as a factor's sign, may differ between two ways of computing it.
    // And an unknown op may depend on its inputs' layout or dtype by design.
    const bool is_free =
        trial_.op().is_opaque() || (trial_.op().has_reference() && !trial_.op().is_random() &&
                                    trial_.drawn.twin.relation < Relation::kModes);
    const Wide largest = largest_finite(own_);
    if (trial_.drawn.twin.relation == Relation::kDifferences && has_jump()) return;
    const Wide rounding = is_inexact(own_.dtype) ? ulp(format_of(own_.dtype), largest) : 0;
    // A derivative whose terms cancel is left with their rounding, which no nudge of the inputs shows.
    const Wide residue =
        trial_.drawn.derivatives.empty()
            ? 0
            : ulp(format_of(own_.dtype),
                  largest_finite(*trial_.drawn.inputs[trial_.drawn.derivatives.front().seed].tensor));
    for (std::int64_t i = 0; i < own_.count(); ++i) {
      const Wide allowed =
          is_exact ? 0 : kSpreadFactor * (magnitude(returned_.twins.back().at(i)) + rounding);
      // Beside a pole or a jump, differences say nothing.
      const bool is_rough =
          trial_.drawn.twin.relation == Relation::kDifferences && allowed > magnitude(twin_.at(i)) / 16;
      if (!std::isfinite(allowed) || is_rough) continue;
      found_.decided += allowed <= largest ? 1 : 0;
      const Wide apart = distance_between(own_.at(i), twin_.at(i));
      if (apart <= allowed) continue;
      const bool is_gross =
          apart > kGrossFactor * std::max(allowed, residue) && (is_exact || std::isfinite(apart));
      found_.add(disagreement(is_gross && !is_free ? Fit::kFail : Fit::kSuspect, i, apart, allowed));
    }
  }

  const Trial& trial_;
  const Returned& returned_;
  const Tensor& own_;
  const Tensor& twin_;
  Profile profile_;
  Truth& truth_;
  const Output& output_;
  Judgement found_;
};

}  // namespace

void judge_twin(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                Judgement& judgement) {
  // A result that is wrong by itself needs no twin to show it.
  if (returned.twins.empty() || returned.outputs.size() != 1 || judgement.fails()) return;
  Judgement found = TwinComparison(trial, returned, profile, truth).run();
  for (Verdict& verdict : found.verdicts) judgement.add(std::move(verdict));
  // A twin that agrees does not lift a doubt that the formula has raised.
  if (judgement.is_judged() || (judgement.has_doubt && trial.formula.outputs.front().truth)) return;
  judgement.elements = found.elements;
  judgement.decided = found.decided;
  judgement.has_doubt = found.has_doubt;
}

}  // namespace ulpfuzz
