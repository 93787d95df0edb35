// No relaxation lets a gross error pass: zeros, a constant or the negated result, where the truth is
// ordinary.
#include <gtest/gtest.h>

#include "oracles/doubt.h"
#include "oracles/excuses.h"
#include "oracles/nearness.h"
#include "oracles/oracle.h"
#include "tests/generate/shipped_cases.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

using Corruption = Number (*)(Number);
const std::array<Corruption, 3> kCorruptions = {[](Number) { return Number{}; },
                                                [](Number) { return Number{7}; },
                                                [](Number truth) {
                                                  return Number{-truth.re, -truth.im};
                                                }};

// The same binding, as a user's kernel that stands in for its API.
struct AsKernel {
  explicit AsKernel(const Binding& original) : spelling(*original.spelling), binding(original) {
    spelling.is_adapted = true;
    binding.spelling = &spelling;
  }
  Spelling spelling;
  Binding binding;
};

// How often each relaxation was all that stood between a corrupted result and a failure.
using Tried = std::map<std::string, int>;

void expect_no_corruption_passes(const Trial& trial, const Profile& profile, Tried& tried) {
  Truth truth(trial, Depth::kWide);
  const Output& output = trial.formula.outputs.front();
  const Array<Wide>* whole = truth.of(output.truth, profile);
  if (whole == nullptr || trial.formula.outputs.size() != 1 || !is_inexact(output.dtype)) return;
  for (const Corruption corrupt : kCorruptions) {
    Tensor right = filled(output.dtype, output.shape, {});
    Tensor wrong = right;
    for (std::int64_t i = 0; i < right.count(); ++i) {
      right.set(i, whole->at(unflatten(i, output.shape)).number());
      wrong.set(i, corrupt(right.at(i)));
    }
    const Returned returned{{wrong}};
    const Wide scale = quantile_of(right, kScaleShare);
    bool is_gross = false;
    judge_each_element(trial, returned, profile, truth,
                       [&](std::int64_t /*flat*/, const ElementFit& fit, Number expected) {
                         const Wide size = magnitude(expected);
                         is_gross = is_gross || (fit.fit == Fit::kSuspect && size > 0x1p-10L &&
                                                 size < 0x1p10L && fit.error > std::max(size, scale) / 2);
                       });
    Judgement judgement;
    judge_by_formula(trial, returned, profile, truth, judgement);
    if (!is_gross || judgement.fails()) continue;
    EXPECT_FALSE(judgement.is_judged()) << trial_text(trial) << ": " << judgement.verdicts.front().detail;
    for (const Verdict& verdict : judgement.verdicts) ++tried[verdict.detail];
  }
}

TEST(Relaxations, NoneLetsAGrossErrorPassInAnyShippedOp) {
  Generator generator{shipped_catalog(), 64};
  generator.bindings = first_bindings();
  Profile flushing;
  flushing.float32 = {true, true};
  Random random(1);
  Tried tried;
  for (const Binding* binding : generator.bindings) {
    const AsKernel kernel(*binding);
    for (const Plan plan : {Plan::kPlain, Plan::kDerivative, Plan::kChain}) {
      for (int round = 0; round < 4; ++round) {
        std::optional<Trial> trial = draw_trial(generator, *binding, Length::kShort, random, plan);
        if (!trial || trial->drawn.twin) continue;
        trial->is_recorded = round == 1;
        if (round >= 2) trial->bindings.front() = &kernel.binding;
        expect_no_corruption_passes(*trial, round == 0 ? flushing : Profile{}, tried);
      }
    }
  }
  for (const std::string_view each :
       {kLeavesRange, kFactorsLeaveRange, kHalfArithmetic, kOtherOrder, kRescaled})
    EXPECT_GT(tried[std::string(each)], 0) << each;
  // The others that it meets are the ops' accepted formulas.
  EXPECT_GT(tried.size(), 15U);
}

// Short random cases never stretch some relaxations as far as a gross error, so each is also granted by hand.
TEST(Relaxations, EachLeavesAGrossErrorInDoubtAndASlightOneDecided) {
  Random random(1);
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    const Trial trial = softmax_of_product(tensor_of(dtype, {1, 2}, {{random.unit()}, {random.unit()}}),
                                           vector_of(dtype, {1, 2}));
    const Profile profile;
    Truth truth(trial, Depth::kWide);
    const Number right = truth.at(trial.formula.outputs.front().truth, {0, 0}, profile)->number();
    const Tensor result = filled(dtype, {1, 2}, right);
    Doubts doubts(trial, truth, profile, 0, result);
    for (const std::string_view reason : kRelaxations) {
      Verdict verdict{Fit::kSuspect,
                      OracleName::kReference,
                      Symptom::kValue,
                      std::string(reason),
                      0,
                      {0, 0},
                      {1.01L * right.re},
                      right};
      EXPECT_EQ(doubts.of_verdict(verdict), Certainty::kDecided) << reason;
      for (const Corruption corrupt : kCorruptions) {
        verdict.observed = corrupt(right);
        EXPECT_EQ(doubts.of_verdict(verdict), Certainty::kInDoubt) << reason;
      }
    }
  }
}

Fit fit_of(const std::string& formula, const std::vector<SharedTensor>& inputs, std::size_t element,
           Wide observed) {
  const DType dtype = inputs.front()->dtype;
  return fit_element(convert(dtype, {observed}), expression(formula, inputs, dtype).elements().at(element),
                     dtype, {})
      .fit;
}

TEST(Relaxations, AMaskAtTheMostNegativeNumberExcusesNothingInItsRow) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64}) {
    const std::vector inputs = {vector_of(dtype, {0, 0, -40}),
                                vector_of(dtype, {0, 0, -format_of(dtype).max})};
    for (const std::string scores :
         {"b", "a + b", "handed_on(a + b, dtype(a))", "(a + b) * 1.5", "a + b + b"}) {
      const std::string softmax = "softmax(" + scores + ", 0)";
      EXPECT_EQ(fit_of(softmax, inputs, 0, 0.5), Fit::kPass) << softmax << " in " << name_of(dtype);
      EXPECT_EQ(fit_of(softmax, inputs, 2, 0), Fit::kPass) << softmax << " in " << name_of(dtype);
      for (const Wide wrong : {7.0L, 0.0L, 0.45L, kNan, kInfinity})
        EXPECT_EQ(fit_of(softmax, inputs, 0, wrong), Fit::kFail)
            << softmax << " in " << name_of(dtype) << " gives " << wrong;
    }
  }
}

TEST(Relaxations, AnOverflowExcusesOnlyWhatItCanGive) {
  const std::vector inputs = {vector_of(DType::kFloat32, {1e30, 1e30})};
  const std::string normalised = "a / sqrt(sum(a * a, [0], keep))";
  for (const Wide given : {0.0L, kNan, kInfinity})
    EXPECT_EQ(fit_of(normalised, inputs, 0, given), Fit::kSuspect) << given;
  for (const Wide other : {7.0L, -0.70710678L, 0.7L})
    EXPECT_EQ(fit_of(normalised, inputs, 0, other), Fit::kFail) << other;

  // A norm whose variance overflows gives its bias.
  const Profile overflowing{.overflows = true};
  Expression with_bias = expression(normalised + " + 2", inputs, DType::kFloat32);
  with_bias.profile = overflowing;
  const Bounded<Wide> biased = with_bias.elements().front();
  EXPECT_EQ(fit_element({2}, biased, DType::kFloat32, overflowing).fit, Fit::kPass);
  EXPECT_EQ(fit_element({7}, biased, DType::kFloat32, overflowing).fit, Fit::kFail);
}

}  // namespace
}  // namespace ulpfuzz
