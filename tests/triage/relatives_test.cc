// Tests the grouping of findings in related ops, each rule beside a merge that it must not make.
#include <gtest/gtest.h>

#include "engine/triage/duplicates.h"
#include "engine/triage/urgency.h"
#include "tests/triage/made_findings.h"

namespace ulpfuzz {
namespace {

Finding on_input(const std::string& op, const std::string& input, const std::string& observed = "1.0") {
  Finding finding = wrong_in(op, "lib." + op, observed);
  finding.trigger = {input, "from lib." + op + "(x)"};
  return finding;
}

Finding method_of(const std::string& name, const std::string& op, const std::string& method,
                  std::vector<std::string> operators) {
  Finding finding = on_large_values(losing_digits(wrong_in(op, "lib." + name)));
  finding.element->expected = op;
  finding.arguments = {"method = " + method};
  finding.trace.operators = std::move(operators);
  return finding;
}

TEST(Relatives, LikeNamesWithTheSameInputsAndValuesAreOneCause) {
  const auto empty = [](const std::string& op) { return on_input(op, "x is empty"); };
  EXPECT_EQ(duplicates_among({empty("std"), empty("var"), empty("std_mean"), empty("var_mean")}).size(), 3U);
  EXPECT_TRUE(are_one_cause(empty("scatter_reduce"), empty("index_reduce")));
  EXPECT_FALSE(are_one_cause(empty("std"), empty("norm")));
  EXPECT_FALSE(are_one_cause(empty("std"), on_input("std_mean", "x = 1.0")));
  EXPECT_FALSE(are_one_cause(empty("std"), on_input("std_mean", "x is empty", "3.0")));
  EXPECT_FALSE(are_one_cause(needing(empty("bessel_j0"), {"not-finite"}),
                             needing(empty("bessel_y1"), {"not-finite"})));
}

TEST(Relatives, AnOpAndItsLongerNamedKinMayErrDifferentlyInOneMode) {
  Finding plain = on_input("softmax", "x = 0.0");
  Finding longer = on_input("log_softmax", "x = 0.0", "3.0");
  EXPECT_FALSE(are_one_cause(plain, longer));
  plain.arguments = longer.arguments = {"layout = coo"};
  EXPECT_TRUE(are_one_cause(plain, longer));
}

TEST(Relatives, SecondDerivativesThatRunTheSameOperatorsAreOneCause) {
  const auto sparse = [](const std::string& op) {
    return derived(with_operators(op, {"a", "b", "c", "d", "e", "f", "g", "h", op}));
  };
  EXPECT_TRUE(are_one_cause(derived(sparse("mm")), derived(sparse("mul"))));
  EXPECT_FALSE(are_one_cause(sparse("mm"), sparse("mul")));
}

TEST(Relatives, AContiguousOutThatStaysUnwrittenShowsTheFaultOfAStridedInput) {
  const Finding input = strided(reading_filler(wrong_in("mm", "lib.mm")));
  Finding out = needing(showing(wrong_in("mm", "lib.mm"), Symptom::kUnwritten), {"strided", "out"});
  EXPECT_TRUE(are_one_cause(input, out));
  // A strided out= has this symptom in its signature, whatever shows.
  out.signature.symptom = Symptom::kValue;
  EXPECT_FALSE(are_one_cause(input, out));
}

TEST(Relatives, ATinyNumberForAnExactZeroIsGarbageIfItNeedsStrides) {
  Finding tiny = wrong_in("attention", "lib.attention");
  tiny.element = {.observed = "1e-19", .expected = "0.0", .error = 1e-19, .bound = 3e-45};
  EXPECT_EQ(harm_of(tiny), Harm::kLostDigits);
  EXPECT_EQ(harm_of(strided(tiny)), Harm::kStrayAccess);
  tiny.element->bound = 1e-22;
  EXPECT_EQ(harm_of(strided(tiny)), Harm::kLostDigits);
}

TEST(Relatives, AnIntegerOperandDoesNotSplitAFaultOfTheHalfTypes) {
  const Finding half = only_in(wrong_in("floor_divide", "lib.floor_divide"), DType::kFloat16);
  Finding mixed = only_in(half, DType::kBFloat16);
  mixed.dtypes.insert(DType::kInt16);
  EXPECT_TRUE(are_one_cause(half, mixed));
  mixed.dtypes.insert(DType::kFloat32);
  EXPECT_FALSE(are_one_cause(half, mixed));
}

TEST(Relatives, MethodsOfAClassAreOneCauseIfOneRunsTheOthersOperators) {
  const Finding mean = method_of("Geometric", "geometric_summary", "mean", {"sigmoid"});
  const auto density = [](std::vector<std::string> operators) {
    return method_of("Geometric", "geometric_density", "log_prob", std::move(operators));
  };
  EXPECT_TRUE(are_one_cause(mean, density({"log1p", "sigmoid"})));
  EXPECT_FALSE(are_one_cause(mean, density({"log1p"})));
  EXPECT_FALSE(are_one_cause(mean, derived(density({"log1p", "sigmoid"}))));
  EXPECT_FALSE(are_one_cause(method_of("kl_divergence", "coin_divergence", "a", {"log1p"}),
                             method_of("kl_divergence", "gamma_divergence", "b", {"log1p"})));
}

TEST(Relatives, AClassGoesWithTheClassThatItWraps) {
  const Finding normal = method_of("Normal", "normal", "icdf", {"erfinv"});
  Finding wrapper = method_of("LogNormal", "log_normal", "icdf", {"erfinv"});
  EXPECT_TRUE(are_one_cause(normal, wrapper));
  EXPECT_FALSE(are_one_cause(normal, method_of("LogNormal", "log_normal", "cdf", {"erfinv"})));
  EXPECT_FALSE(are_one_cause(normal, method_of("Levy", "levy", "icdf", {"erfinv"})));
  wrapper.element->error = 1e-7;
  EXPECT_FALSE(are_one_cause(normal, wrapper));
}

TEST(Relatives, OneMethodOfTwoClassesThatMissesOneValueIsOneCause) {
  const Finding coin = method_of("Bernoulli", "bernoulli", "log_prob", {"log1p"});
  Finding count = method_of("Binomial", "binomial", "log_prob", {"lgamma", "log1p"});
  EXPECT_FALSE(are_one_cause(coin, count));
  count.element->expected = coin.element->expected;
  EXPECT_TRUE(are_one_cause(coin, count));
}

TEST(Relatives, OneMethodThatOverflowsInEachWideTypeIsOneCause) {
  const Finding single = showing(method_of("HalfNormal", "half_normal", "icdf", {}), Symptom::kInfinity);
  Finding moderate = only_in(single, DType::kFloat64);
  moderate.facts.has_moderate_values = true;
  EXPECT_TRUE(are_one_cause(single, moderate));
  EXPECT_FALSE(are_one_cause(single, only_in(moderate, DType::kFloat16)));
}

TEST(Relatives, ExactlyOneEpsilonForZeroIsOneClampInAModule) {
  const auto erring = [](const std::string& api, Extended error) {
    Finding finding = wrong_in(api, api);
    finding.element = {.observed = "tiny", .expected = "0.0", .error = error, .bound = 1e-12};
    return finding;
  };
  EXPECT_TRUE(are_one_cause(erring("laws.Coin", 0x1p-23L), erring("laws.Die", 0x1p-23L)));
  EXPECT_FALSE(are_one_cause(erring("laws.Coin", 0x1p-23L), erring("laws.Die", 0x1p-22L)));
  EXPECT_FALSE(are_one_cause(erring("laws.Coin", 0x1p-23L), erring("lib.loss", 0x1p-23L)));
}

TEST(Relatives, LostDigitsDoNotHideUnderAGrossErrorOnModerateValues) {
  const Finding kink = wrong_in("cdf", "lib.cdf");
  EXPECT_FALSE(are_one_cause(kink, losing_digits(kink)));
  EXPECT_TRUE(are_one_cause(on_large_values(kink), losing_digits(kink)));
}

TEST(Relatives, ALostResultTellsOnlyBesideASharedOperator) {
  const auto lost = [](const std::string& op, const std::string& step) {
    Finding finding = with_operators(op, {step});
    finding.element->observed = "0.0";
    finding.signature.fingerprint = "0.0 for 2.0611536e-09";
    return finding;
  };
  EXPECT_TRUE(are_one_cause(lost("coin", "sigmoid"), lost("die", "sigmoid")));
  EXPECT_FALSE(are_one_cause(lost("coin", "sigmoid"), lost("wait", "igamma")));
}

TEST(Relatives, AWrongDtypeOfAnEmptyInputIsACauseOfItsOwn) {
  Finding renorm = showing(with_operators("renorm", {}), Symptom::kDType);
  Finding var = showing(with_operators("var", {}), Symptom::kDType);
  renorm.signature.fingerprint = var.signature.fingerprint = "returns float32, not bfloat16";
  EXPECT_TRUE(are_one_cause(renorm, var));
  var.facts.has_empty_input = true;
  EXPECT_FALSE(are_one_cause(renorm, var));
}

TEST(Relatives, OpsOfADispatchingFunctionNeedAModeInCommon) {
  Finding poisson = wrong_in("poisson_divergence", "lib.kl");
  Finding coin = wrong_in("coin_divergence", "lib.kl");
  EXPECT_TRUE(are_one_cause(poisson, coin));
  poisson.arguments = {"other = Poisson"};
  coin.arguments = {"name = Binomial"};
  EXPECT_FALSE(are_one_cause(poisson, coin));
}

TEST(Relatives, ACallerWhoseLongHalfSumOverflowsAtAnotherValueHasItsOwnFault) {
  const auto overflowing = [](const Finding& each) {
    return needing(only_in(showing(each, Symptom::kInfinity), DType::kFloat16), {"long"});
  };
  const Finding softmax = overflowing(with_operators("softmax", {"softmax"}));
  Finding entropy = overflowing(with_operators("entropy", {"entropy", "softmax"}));
  entropy.element->expected = "-2.0";
  EXPECT_TRUE(are_one_cause(softmax, entropy));
  entropy.element->expected = "8.9";
  EXPECT_FALSE(are_one_cause(softmax, entropy));
}

}  // namespace
}  // namespace ulpfuzz
