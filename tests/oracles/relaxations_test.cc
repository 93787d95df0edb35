// No relaxation lets a gross error pass: zeros, a constant or the negated result, where the reference is
// ordinary.
#include <gtest/gtest.h>

#include <numeric>
#include <set>
#include "core/base/file.h"
#include "oracles/certainty.h"
#include "oracles/nearness.h"
#include "oracles/oracle.h"
#include "oracles/relaxations.h"
#include "tests/generate/shipped_cases.h"
#include "tests/oracles/judgement.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

using Corruption = Number (*)(Number);
const std::array<Corruption, 3> kCorruptions = {[](Number) { return Number{}; },
                                                [](Number) { return Number{7}; },
                                                [](Number reference) {
                                                  return Number{-reference.re, -reference.im};
                                                }};

// How often each relaxation was all that stood between a corrupted result and a failure.
using Tried = std::map<std::string, int>;

void expect_no_corruption_passes(const TestCase& test, const Policy& policy, const Profile& profile,
                                 Tried& tried) {
  ReferenceValues reference(test, Precision::kExtended);
  const Output& output = test.formula.outputs.front();
  const Array<Extended>* whole = reference.of(output.reference, profile);
  if (whole == nullptr || test.formula.outputs.size() != 1 || !is_inexact(output.dtype)) return;
  for (const Corruption corrupt : kCorruptions) {
    Tensor right = filled(output.dtype, output.shape, {});
    Tensor wrong = right;
    for (std::int64_t i = 0; i < right.count(); ++i) {
      right.set(i, whole->at(unflatten(i, output.shape)).number());
      wrong.set(i, corrupt(right.at(i)));
    }
    const Observation returned = Returned{{wrong}};
    const Extended scale = quantile_of(right, kScaleShare);
    bool is_gross = false;
    const Witness witness{test, policy, reference, profile, returned};
    judge_each_element(witness, [&](std::int64_t /*flat*/, const ElementOutcome& outcome, Number expected) {
      const Extended size = magnitude(expected);
      is_gross = is_gross || (outcome.outcome == Outcome::kSuspect && size > 0x1p-10L && size < 0x1p10L &&
                              outcome.error > std::max(size, scale) / 2);
    });
    Judgement judgement;
    judge_by_formula(witness, judgement);
    if (!is_gross || judgement.fails()) continue;
    EXPECT_FALSE(judgement.is_judged())
        << test_text(test) << ": " << judgement.verdicts.front().relaxation_id();
    for (const Verdict& verdict : judgement.verdicts) ++tried[std::string(verdict.relaxation_id())];
  }
}

TEST(Relaxations, NoneLetsAGrossErrorPassInAnyShippedOp) {
  Generator generator{shipped_catalog(), 64};
  generator.bindings = first_bindings();
  Profile flushing;
  flushing.float32 = {true, true};
  Random random(1);
  Tried tried;
  const std::array policies = {library_policy(), for_own_calls(library_policy()), kernel_policy(),
                               kernel_policy()};
  for (const Binding* binding : generator.bindings) {
    for (const Plan plan : {Plan::kPlain, Plan::kDerivative, Plan::kChain}) {
      for (int round = 0; round < 4; ++round) {
        std::optional<TestCase> test = draw_case(generator, *binding, Length::kShort, random, plan);
        if (!test || test->drawn.twin) continue;
        expect_no_corruption_passes(*test, policies[round], round == 0 ? flushing : Profile{}, tried);
      }
    }
  }
  // Few ops have a second accepted formula, so those get more cases.
  const auto has_two = [](const Binding* each) {
    return std::ranges::count(each->op->body, Statement::Form::kAccepted, &Statement::form) >= 2;
  };
  std::vector<const Binding*> few;
  std::ranges::copy_if(generator.bindings, std::back_inserter(few), has_two);
  for (std::size_t round = 0; round < 20'000 && tried["accepted-2"] == 0; ++round) {
    if (const auto test =
            draw_case(generator, *few[round % few.size()], Length::kShort, random, Plan::kPlain))
      expect_no_corruption_passes(*test, library_policy(), {}, tried);
  }
  for (const std::string_view each :
       {"accepted-1", "range", "derivative-range", "narrow-arithmetic", "other-order", "rescaled"})
    EXPECT_GT(tried[std::string(each)], 0) << each;
  EXPECT_GT(tried["accepted-2"], 0);
}

// Short random cases never stretch some relaxations as far as a gross error, so each is also granted by hand.
TEST(Relaxations, EachLeavesAGrossErrorInconclusiveAndASlightOneDecided) {
  Random random(1);
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    const TestCase test = softmax_of_product(tensor_of(dtype, {1, 2}, {{random.unit()}, {random.unit()}}),
                                             vector_of(dtype, {1, 2}));
    const Profile profile;
    ReferenceValues reference(test, Precision::kExtended);
    const Number right = reference.at(test.formula.outputs.front().reference, {0, 0}, profile)->number();
    const Tensor result = filled(dtype, {1, 2}, right);
    const Policy policy = library_policy();
    const Observation returned = Returned{{result}};
    Certainties certainties({test, policy, reference, profile, returned}, 0, result);
    for (const Relaxation& row : all_relaxations()) {
      const std::string_view reason = row.id;
      Verdict verdict{Outcome::kSuspect,
                      OracleName::kReference,
                      Symptom::kValue,
                      {},
                      0,
                      {0, 0},
                      {1.01L * right.re},
                      right};
      verdict.relaxation = {std::string(row.id), ""};
      EXPECT_EQ(certainties.of_verdict(verdict), Certainty::kDecided) << reason;
      for (const Corruption corrupt : kCorruptions) {
        verdict.observed = corrupt(right);
        EXPECT_EQ(certainties.of_verdict(verdict), Certainty::kInconclusive) << reason;
      }
    }
  }
}

TEST(Relaxations, EachRowHasItsOwnIdAndIsInTheManual) {
  const std::string manual = read_text(ULPFUZZ_SOURCE_DIR "/docs/tolerances.md", 1U << 20U);
  std::set<std::string_view> ids;
  for (const Relaxation& row : all_relaxations()) {
    EXPECT_TRUE(ids.insert(row.id).second) << row.id;
    EXPECT_NE(manual.find("| `" + std::string(row.id) + "` |"), std::string::npos) << row.id;
  }
}

TEST(Relaxations, ACallOutsideItsDescriptionIsOnlySuspectAndNeverJudged) {
  TestCase test =
      softmax_of_product(tensor_of(DType::kFloat32, {1, 2}, {{1}, {1}}), vector_of(DType::kFloat32, {1, 1}));
  const Returned wrong{{filled(DType::kFloat32, {1, 2}, {7})}};
  const Returned misshapen{{filled(DType::kFloat32, {2}, {0.5})}};
  EXPECT_TRUE(judged(test, wrong).fails());
  EXPECT_TRUE(judged(test, misshapen).fails());
  test.outside_description = "no description has these sizes";
  EXPECT_EQ(judged(test, wrong).verdicts.at(0).relaxation_id(), kOutsideDescription);
  for (const Returned& each : {wrong, misshapen}) {
    EXPECT_FALSE(judged(test, each).fails());
    EXPECT_FALSE(judged(test, each).is_judged());
  }
}

TEST(Relaxations, AnAcceptedFormulaThatIsTooCostlyAdmitsNothing) {
  Catalog catalog(kConfigs, "torch");
  catalog.add_text(R"(op doubled {
    arg x: none
    out y = 2 * x
    accepted y = 2 * x + 0 * sum(reshape(x, [shape(x)[0], 1]) * x, [0, 1]) because "it costs a square"
  })",
                   "doubled.ulp");
  catalog.add_text("library torch {\n doubled: torch.doubled(x)\n}", "bindings.ulp");
  const auto judgement_at = [&](std::size_t length) {
    std::vector<Extended> values(length);
    std::iota(values.begin(), values.end(), 1);
    TestCase test{{{{&catalog.ops().back(), {{NodeId{0}}}}}, {{"x", vector_of(DType::kComplex64, values)}}}};
    test.bindings = {&catalog.bindings().back()};
    test.formula = build_formula(test.drawn.steps, test.drawn.tensors(), catalog.dialect());
    for (Extended& each : values) each *= 2;
    values.back() *= 1.01L;
    return judged(test, Returned{{*vector_of(DType::kComplex64, values)}});
  };
  EXPECT_TRUE(judgement_at(10).fails());
  const Judgement costly = judgement_at(8000);
  EXPECT_TRUE(costly.verdicts.empty());
  EXPECT_FALSE(costly.is_judged());
}

TEST(Relaxations, InfinityIsNoCopyOfTheLargestNumberButMayBeItsRounding) {
  const SharedTensor largest = vector_of(DType::kFloat16, {65504});
  const auto outcome_for = [&](const std::string& formula) {
    return judge_element({kInfinity}, expression(formula, {largest}, DType::kFloat16).elements().front(),
                         DType::kFloat16, {})
        .outcome;
  };
  EXPECT_EQ(outcome_for("a"), Outcome::kFail);
  EXPECT_EQ(outcome_for("a + 0.5"), Outcome::kPass);
}

Outcome outcome_of(const std::string& formula, const std::vector<SharedTensor>& inputs, std::size_t element,
                   Extended observed) {
  const DType dtype = inputs.front()->dtype;
  return judge_element(convert(dtype, {observed}), expression(formula, inputs, dtype).elements().at(element),
                       dtype, {})
      .outcome;
}

TEST(Relaxations, AMaskAtTheMostNegativeNumberRelaxesNothingInItsRow) {
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16, DType::kFloat64}) {
    const std::vector inputs = {vector_of(dtype, {0, 0, -40}),
                                vector_of(dtype, {0, 0, -format_of(dtype).max})};
    for (const std::string scores :
         {"b", "a + b", "handed_on(a + b, dtype(a))", "(a + b) * 1.5", "a + b + b"}) {
      const std::string softmax = "softmax(" + scores + ", 0)";
      EXPECT_EQ(outcome_of(softmax, inputs, 0, 0.5), Outcome::kPass) << softmax << " in " << name_of(dtype);
      EXPECT_EQ(outcome_of(softmax, inputs, 2, 0), Outcome::kPass) << softmax << " in " << name_of(dtype);
      for (const Extended wrong : {7.0L, 0.0L, 0.45L, kNan, kInfinity})
        EXPECT_EQ(outcome_of(softmax, inputs, 0, wrong), Outcome::kFail)
            << softmax << " in " << name_of(dtype) << " gives " << wrong;
    }
  }
}

TEST(Relaxations, AnOverflowAdmitsOnlyWhatItCanGive) {
  const std::vector inputs = {vector_of(DType::kFloat32, {1e30, 1e30})};
  const std::string normalised = "a / sqrt(sum(a * a, [0], keep))";
  for (const Extended given : {0.0L, kNan, kInfinity})
    EXPECT_EQ(outcome_of(normalised, inputs, 0, given), Outcome::kSuspect) << given;
  for (const Extended other : {7.0L, -0.70710678L, 0.7L})
    EXPECT_EQ(outcome_of(normalised, inputs, 0, other), Outcome::kFail) << other;

  // A norm whose variance overflows gives its bias.
  const Profile overflowing{.overflows = true};
  Expression with_bias = expression(normalised + " + 2", inputs, DType::kFloat32);
  with_bias.profile = overflowing;
  const Bounded<Extended> biased = with_bias.elements().front();
  EXPECT_EQ(judge_element({2}, biased, DType::kFloat32, overflowing).outcome, Outcome::kPass);
  EXPECT_EQ(judge_element({7}, biased, DType::kFloat32, overflowing).outcome, Outcome::kFail);
}

}  // namespace
}  // namespace ulpfuzz
