#include <fmt/format.h>

#include "engine/call/text.h"
#include "oracles/distribution.h"
#include "oracles/doubt.h"
#include "oracles/excuses.h"
#include "oracles/kernel_freedom.h"
#include "oracles/oracle.h"

namespace ulpfuzz {
namespace {

// One target's outputs against the formula.
class Comparison {
 public:
  Comparison(const Trial& trial, Truth& truth, const Returned& returned, const Profile& profile,
             Judgement& judgement, const ElementVisitor* visit = nullptr)
      : trial_(trial),
        formula_(trial.formula),
        oracle_(oracle_of(trial)),
        excuses_{trial, truth, profile},
        truth_(truth),
        returned_(returned),
        profile_(profile),
        judgement_(judgement),
        has_out_(trial.binding().form == CallForm::kOut),
        visit_(visit) {}

  void run() {
    if (!has_right_form()) {
      judgement_.elements = judgement_.decided = 1;
      return;
    }
    bool are_checks_decided = !formula_.checks.empty();
    for (std::size_t i = 0; i < formula_.checks.size(); ++i)
      are_checks_decided = judge_check(static_cast<int>(i)) && are_checks_decided;
    for (std::size_t i = 0; i < formula_.outputs.size(); ++i) {
      const std::int64_t count = returned_.outputs[i].count();
      judgement_.elements += count;
      const Output& output = formula_.outputs[i];
      const std::int64_t decided_before = judgement_.decided;
      const bool is_decided =
          output.cdf ? judge_distribution(output, returned_.outputs[i], truth_, profile_, judgement_)
                     : !output.truth && are_checks_decided;
      if (is_decided) judgement_.decided += count;
      if (count > 0) judge_output(static_cast<int>(i));
      // A small output, such as one index for each row, would vanish in the share of undecided elements.
      if (count > 0 && judgement_.decided == decided_before &&
          (trial_.is_recorded || is_users_kernel(trial_)))
        judgement_.has_doubt = true;
    }
  }

  void run_checks() {
    oracle_ = OracleName::kMetamorphic;
    if (formula_.checks.empty() || !has_right_form()) return;
    judgement_.elements = judgement_.decided = 1;
    for (std::size_t i = 0; i < formula_.checks.size(); ++i) {
      if (!judge_check(static_cast<int>(i))) judgement_.decided = 0;
    }
  }

 private:
  bool has_right_form() {
    const auto fail = [&](Symptom symptom, std::size_t output, std::string detail) {
      judgement_.add({Fit::kFail, oracle_, symptom, std::move(detail), static_cast<int>(output)});
      return false;
    };
    if (!returned_.unreadable.empty()) return fail(Symptom::kDType, 0, returned_.unreadable);
    if (returned_.outputs.size() != formula_.outputs.size()) {
      return fail(Symptom::kShape, 0,
                  fmt::format("{} results, not {}", returned_.outputs.size(), formula_.outputs.size()));
    }
    for (std::size_t i = 0; i < formula_.outputs.size(); ++i) {
      const Output& wanted = formula_.outputs[i];
      const Tensor& got = returned_.outputs[i];
      if (got.shape != wanted.shape)
        return fail(Symptom::kShape, i,
                    fmt::format("shape {}, not {}", tuple_text(got.shape), tuple_text(wanted.shape)));
      if (got.dtype != wanted.dtype)
        return fail(Symptom::kDType, i, fmt::format("{}, not {}", name_of(got.dtype), name_of(wanted.dtype)));
    }
    return true;
  }

  void judge_output(int which) {
    const Output& output = formula_.outputs[which];
    const Tensor& observed = returned_.outputs[which];
    const Array<Wide>* truth = truth_.of(output.truth, profile_);
    Doubts doubts(trial_, truth_, profile_, which, observed);
    const auto count = [&](Certainty certainty, std::int64_t copies) {
      if (certainty == Certainty::kDecided) judgement_.decided += copies;
      if (certainty == Certainty::kInDoubt) judgement_.has_doubt = true;
    };
    const auto judge = [&](std::int64_t flat, const Bounded<Wide>& element, std::int64_t copies) {
      const ElementFit fit = fit_element(observed.at(flat), element, output.dtype, profile_);
      if (is_new_worst(fit)) note_worst(fit.ratio(), unflatten(flat, output.shape));
      if (fit.fit < Fit::kSuspect) {
        count(doubts.of_fit(flat, element, fit), copies);
        return visit(flat, fit, element);
      }
      Verdict verdict =
          excuses_.verdict(output, unflatten(flat, output.shape), observed.at(flat), element, fit);
      count(doubts.of_verdict(verdict), copies);
      verdict.subject = which;
      if (is_unwritten(output.dtype, verdict)) verdict.symptom = Symptom::kUnwritten;
      visit(flat, {verdict.fit, fit.miss, fit.error, verdict.allowed}, element);
      report(std::move(verdict));
    };
    if (truth == nullptr) {
      const Samples& samples = truth_.samples_of(which, profile_);
      if (samples.empty()) return;
      judgement_.is_sampled = true;
      judgement_.elements += std::ssize(samples) - observed.count();
      for (const auto& [flat, element] : samples) judge(flat, element, 1);
      return;
    }
    if (visit_ == nullptr && truth->is_uniform() && is_uniform(observed))
      return judge(0, (*truth)[truth->offset], observed.count());
    std::int64_t flat = 0;
    walk(truth->shape, truth->strides, truth->offset,
         [&](std::int64_t position) { judge(flat++, (*truth)[position], 1); });
  }

  void visit(std::int64_t flat, const ElementFit& fit, const Bounded<Wide>& truth) const {
    if (visit_ != nullptr) (*visit_)(flat, fit, truth.number());
  }

  // A wrong result of one byte would too often equal the filler by chance.
  [[nodiscard]] bool is_unwritten(DType dtype, const Verdict& verdict) const {
    return has_out_ && verdict.fit == Fit::kFail && size_of(dtype) > 1 &&
           identical(verdict.observed, convert(dtype, kSentinel));
  }

  [[nodiscard]] bool is_new_worst(const ElementFit& fit) const {
    return fit.fit == Fit::kPass && fit.ratio() > judgement_.worst_ratio;
  }

  void note_worst(Wide ratio, Index index) {
    judgement_.worst_ratio = ratio;
    judgement_.worst_index = std::move(index);
  }

  void report(Verdict verdict) {
    if (verdict.detail.empty() && verdict.symptom != Symptom::kSmallerPart &&
        verdict.ratio() > judgement_.worst_ratio)
      note_worst(verdict.ratio(), verdict.index);
    judgement_.add(std::move(verdict));
  }

  // Returns whether every element was decided.
  bool judge_check(int which) {
    const Check& check = formula_.checks[which];
    const Shape& shape = formula_.graph[check.left].shape;
    bool is_decided = true;
    const auto judge = [&](std::int64_t flat, const Bounded<Wide>& left, const Bounded<Wide>& right) {
      const ElementFit fit = fit_identity(left, right);
      // A residual does not show whether an overflow is what spoiled it.
      is_decided = is_decided && fit.fit != Fit::kUndecided && range_excuse(fit, right).empty();
      if (is_new_worst(fit)) note_worst(fit.ratio(), unflatten(flat, shape));
      if (fit.fit >= Fit::kSuspect) {
        report({fit.fit, oracle_, Symptom::kCheck, range_excuse(fit, right), which, unflatten(flat, shape),
                left.number(), right.number(), fit.error, fit.allowed});
      }
    };
    if (const auto sides = truth_.given({check.left, check.right}, returned_.outputs, profile_)) {
      std::int64_t flat = 0;
      walk_together<Wide, 2>(shape, {sides->front(), sides->back()}, [&](const auto& at) {
        judge(flat++, sides->front()[at[0]], sides->back()[at[1]]);
      });
      return is_decided;
    }
    const Samples left = truth_.samples_given(check.left, returned_.outputs, profile_);
    const Samples right = truth_.samples_given(check.right, returned_.outputs, profile_);
    if (left.empty() || right.empty()) return false;
    judgement_.is_sampled = true;
    for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i)
      judge(left[i].first, left[i].second, right[i].second);
    return is_decided;
  }

  const Trial& trial_;
  const Formula& formula_;
  OracleName oracle_;
  Excuses excuses_;
  Truth& truth_;
  const Returned& returned_;
  const Profile& profile_;
  Judgement& judgement_;
  bool has_out_;
  const ElementVisitor* visit_;
};

class ReferenceOracle : public Oracle {
 public:
  void judge(const Evidence& evidence, std::vector<Judgement>& judgements) const override {
    for (std::size_t i = 0; i < judgements.size(); ++i) {
      const auto* returned = std::get_if<Returned>(&evidence.observations[i]);
      // A law's side may be a chain of other ops, whose faults have cases of their own.
      const Case& drawn = evidence.trial.drawn;
      if (evidence.trial.op().is_opaque()) continue;
      if (returned != nullptr && drawn.derivatives.empty() && drawn.twin.relation != Relation::kLaw)
        judge_by_formula(evidence.trial, *returned, evidence.targets[i]->profile, evidence.truth,
                         judgements[i]);
    }
  }
};

}  // namespace

void judge_by_formula(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                      Judgement& judgement) {
  Comparison(trial, truth, returned, profile, judgement).run();
}

void judge_checks(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                  Judgement& judgement) {
  Comparison(trial, truth, returned, profile, judgement).run_checks();
}

void judge_each_element(const Trial& trial, const Returned& returned, const Profile& profile, Truth& truth,
                        const ElementVisitor& visit) {
  Judgement judgement;
  Comparison(trial, truth, returned, profile, judgement, &visit).run();
}

std::unique_ptr<Oracle> reference_oracle() { return std::make_unique<ReferenceOracle>(); }

}  // namespace ulpfuzz
