#include <fmt/format.h>

#include "core/program/text.h"
#include "oracles/distribution.h"
#include "oracles/element_oracle.h"

namespace ulpfuzz {
namespace {

// Holds one target's outputs to the formula.
class ReferenceComparison {
 public:
  ReferenceComparison(const Witness& witness, Judgement& judgement, const ElementVisitor* visit = nullptr)
      : witness_(witness), judgement_(judgement), visit_(visit) {}

  void run() {
    if (!has_right_form()) {
      judgement_.elements = judgement_.decided = 1;
      judgement_.is_inconclusive = !test_.outside_description.empty();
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
      const bool is_decided = output.cdf
                                  ? judge_distribution(witness_, output, returned_.outputs[i], judgement_)
                                  : !output.reference && are_checks_decided;
      if (is_decided) judgement_.decided += count;
      if (count > 0) judge_elements(witness_, static_cast<int>(i), relaxer_, judgement_, visit_);
      // A small output, such as one index for each row, would vanish in the share of undecided elements.
      if (count > 0 && judgement_.decided == decided_before && witness_.policy.is_asked_about)
        judgement_.is_inconclusive = true;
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
    const auto fail = [&](Symptom symptom, std::size_t output, std::string text) {
      // Outside its description, a result of another form shows only that the description does not apply.
      if (test_.outside_description.empty())
        judgement_.add(
            {Outcome::kFail, oracle_, symptom, WrongForm{std::move(text)}, static_cast<int>(output)});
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

  // Returns whether every element was decided.
  bool judge_check(int which) {
    const Check& check = formula_.checks[which];
    const Shape& shape = formula_.graph[check.left].shape;
    bool is_decided = true;
    const auto judge = [&](std::int64_t flat, const Bounded<Extended>& left, const Bounded<Extended>& right) {
      const ElementOutcome outcome = judge_identity(left, right);
      const bool is_out_of_range = (right.flags & kOutOfRange) != 0;
      // A residual does not show whether an overflow caused its error.
      is_decided = is_decided && outcome.outcome != Outcome::kUndecided &&
                   !(is_out_of_range && outcome.outcome == Outcome::kSuspect);
      judgement_.note(outcome, flat, shape);
      if (outcome.outcome >= Outcome::kSuspect) {
        judgement_.report(relaxer_.completed({outcome.outcome,
                                              oracle_,
                                              Symptom::kCheck,
                                              {},
                                              which,
                                              unflatten(flat, shape),
                                              left.number(),
                                              right.number(),
                                              outcome.error,
                                              outcome.allowed},
                                             is_out_of_range));
      }
    };
    if (const auto sides = reference_.given({check.left, check.right}, returned_.outputs, profile_)) {
      std::int64_t flat = 0;
      walk_together<Extended, 2>(shape, {sides->front(), sides->back()}, [&](const auto& at) {
        judge(flat++, sides->front()[at[0]], sides->back()[at[1]]);
      });
      return is_decided;
    }
    const Samples left = reference_.samples_given(check.left, returned_.outputs, profile_);
    const Samples right = reference_.samples_given(check.right, returned_.outputs, profile_);
    if (left.empty() || right.empty()) return false;
    judgement_.is_sampled = true;
    for (std::size_t i = 0; i < std::min(left.size(), right.size()); ++i)
      judge(left[i].first, left[i].second, right[i].second);
    return is_decided;
  }

  const Witness& witness_;
  Judgement& judgement_;
  const ElementVisitor* visit_;
  const TestCase& test_ = witness_.test;
  const Formula& formula_ = test_.formula;
  const Returned& returned_ = *witness_.returned();
  const Profile& profile_ = witness_.profile;
  ReferenceValues& reference_ = witness_.reference;
  OracleName oracle_ = oracle_of(test_);
  Relaxer relaxer_{witness_};
};

}  // namespace

void judge_by_formula(const Witness& witness, Judgement& judgement) {
  ReferenceComparison(witness, judgement).run();
}

void judge_checks(const Witness& witness, Judgement& judgement) {
  ReferenceComparison(witness, judgement).run_checks();
}

void judge_each_element(const Witness& witness, const ElementVisitor& visit) {
  Judgement judgement;
  ReferenceComparison(witness, judgement, &visit).run();
}

}  // namespace ulpfuzz
