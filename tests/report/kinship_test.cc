#include "engine/report/kinship.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

Finding wrong_in(const std::string& op, const std::string& api, const std::string& observed = "1.0",
                 const std::string& expected = "2.0") {
  return {.id = op + "-" + observed,
          .rank = Rank::kWrong,
          .verdict = {Fit::kFail, OracleName::kReference, Symptom::kValue},
          .apis = {api},
          .dtypes = {DType::kFloat32},
          .failing = {"a"},
          .fault = "returns " + observed + " for " + expected,
          .op = op,
          .element = ElementFigures{{}, observed, expected},
          .cause = {.key = op + "|reference|value|0"}};
}

bool are_one_cause(const Finding& a, const Finding& b) { return repeats_among({a, b}).size() == 1; }

TEST(Kinship, SiblingsAreOneCauseAndModesAreNot) {
  EXPECT_TRUE(are_one_cause(wrong_in("mean", "lib.mean"), wrong_in("mean_as", "lib.Tensor.mean_", "3.0")));
  EXPECT_TRUE(are_one_cause(wrong_in("pool1d", "lib.pool1d"), wrong_in("pool2d", "lib.pool2d", "3.0")));
  EXPECT_FALSE(are_one_cause(wrong_in("i0", "lib.i0"), wrong_in("i1", "lib.i1")));
  EXPECT_FALSE(are_one_cause(wrong_in("mean", "lib.mean"), wrong_in("index_mean", "lib.index_reduce")));
  EXPECT_FALSE(
      are_one_cause(wrong_in("zoom_cubic", "lib.zoom"), wrong_in("zoom_nearest", "lib.zoom", "3.0")));
}

TEST(Kinship, EqualDigitsTellOnlyWhereThereAreMany) {
  const auto are_one = [](const std::string& observed, const std::string& expected) {
    return are_one_cause(wrong_in("elu", "lib.elu", observed, expected),
                         wrong_in("celu", "lib.celu", observed, expected));
  };
  EXPECT_TRUE(are_one("-0.00039994717", "-0.00039992"));
  EXPECT_FALSE(are_one("1.0", "0.0"));
  EXPECT_FALSE(are_one("1e-300", "100000000.0"));
}

TEST(Kinship, AnotherTriggerTargetOrKernelIsAnotherCause) {
  const Finding first = wrong_in("mean", "lib.mean");
  const std::vector<void (*)(Finding&)> changes = {
      [](Finding& each) { each.conditions = {"strided"}; }, [](Finding& each) { each.failing = {"b"}; },
      [](Finding& each) { each.dtypes = {DType::kComplex64}; },
      [](Finding& each) { each.cause.key = "mean_as|reference|value|reverse x|0"; },
      [](Finding& each) { each.known = "accepted"; }};
  for (const auto change : changes) {
    Finding second = wrong_in("mean_as", "lib.mean");
    change(second);
    EXPECT_FALSE(are_one_cause(first, second));
  }
}

Finding death_in(const std::string& api, const std::string& signal, const std::string& edit,
                 Rank rank = Rank::kMisuse) {
  return {.id = edit + signal,
          .rank = rank,
          .verdict = {Fit::kFail, OracleName::kCrash, Symptom::kKilled},
          .apis = {api},
          .failing = {"a"},
          .fault = "kills the process with " + signal,
          .op = api,
          .cause = {.key = api + "|crash|killed|" + (edit.empty() ? "" : "near miss " + edit)}};
}

TEST(Kinship, AFunctionThatChecksTooLittleIsListedOnceForEachKindOfDamage) {
  const Finding first = death_in("lib.pool", "SIGSEGV", "x empty");
  EXPECT_TRUE(are_one_cause(first, death_in("lib.ops.pool", "SIGABRT", "index value")));
  EXPECT_FALSE(are_one_cause(first, death_in("lib.pool", "SIGFPE", "stride zero")));
  EXPECT_FALSE(are_one_cause(first, death_in("lib.pad", "SIGSEGV", "x empty")));
}

TEST(Kinship, AWrapperGoesWithItsKernelButNotWithADerivative) {
  const auto are_one = [](const std::string& api, const std::string& other) {
    return are_one_cause(death_in(api, "SIGSEGV", "x empty"), death_in(other, "SIGSEGV", "y empty"));
  };
  EXPECT_TRUE(are_one("lib.weight_norm", "lib._weight_norm_interface"));
  EXPECT_TRUE(are_one("lib.native_batch_norm_backward", "lib.batch_norm_backward"));
  EXPECT_FALSE(are_one("lib.batch_norm", "lib.batch_norm_backward"));
  EXPECT_FALSE(are_one("lib.norm", "lib.batch_norm"));
  EXPECT_FALSE(are_one("lib.norm_backward", "lib.batch_norm_backward"));
}

TEST(Kinship, ANearMissJoinsAValidCallOnlyIfItsUneditedSpellingDoes) {
  std::vector<Finding> findings = {death_in("lib.pool", "SIGSEGV", "", Rank::kCrash),
                                   death_in("lib.ops.pool", "SIGSEGV", "1 zero")};
  EXPECT_TRUE(repeats_among(findings).empty());
  findings.push_back(death_in("lib.ops.pool", "SIGABRT", ""));
  EXPECT_EQ(repeats_among(findings),
            (Repeats{{&findings[1], findings.data()}, {&findings[2], findings.data()}}));
}

Finding running(const std::string& op, std::vector<std::string> operators) {
  Finding finding = wrong_in(op, "lib." + op);
  finding.trace.operators = std::move(operators);
  return finding;
}

TEST(Kinship, ACompositeGoesUnderAFaultyOperatorThatItRunsAndJoinsNoTwo) {
  const std::vector findings = {running("lu", {"lu", "tril", "triu"}), running("tril", {"tril"}),
                                running("triu", {"triu"})};
  EXPECT_EQ(repeats_among(findings), (Repeats{{findings.data(), &findings[1]}}));
}

TEST(Kinship, OperatorsTellOnlyWithTheSameTriggerAndAnotherFunction) {
  const Finding inner = running("norm", {"norm"});
  Finding outer = running("cosine", {"cosine", "norm"});
  EXPECT_TRUE(are_one_cause(inner, outer));
  EXPECT_FALSE(are_one_cause(running("add", {}), outer));
  EXPECT_FALSE(are_one_cause(running("renorm", {"norm", "renorm"}), outer));
  outer.conditions = {"extreme"};
  EXPECT_FALSE(are_one_cause(inner, outer));

  Finding product = wrong_in("scatter_prod", "lib.scatter");
  Finding least = wrong_in("scatter_amin", "lib.scatter", "3.0");
  product.trace.operators = least.trace.operators = {"scatter"};
  EXPECT_FALSE(are_one_cause(product, least));
}

TEST(Kinship, DeathsInOnePlaceAreOneCause) {
  Finding valid = death_in("lib.conv1d", "SIGSEGV", "", Rank::kCrash);
  Finding spoiled = death_in("lib.LazyConv", "SIGSEGV", "x empty");
  EXPECT_FALSE(are_one_cause(valid, spoiled));
  valid.trace.site = spoiled.trace.site = "here";
  EXPECT_TRUE(are_one_cause(valid, spoiled));
  spoiled.trace.site = "there";
  EXPECT_FALSE(are_one_cause(valid, spoiled));
}

TEST(Kinship, TheMostUrgentStandsForTheCause) {
  std::vector<Finding> findings = {wrong_in("mean", "lib.mean"), wrong_in("mean_as", "lib.mean")};
  findings.front().rank = Rank::kEdge;
  EXPECT_EQ(repeats_among(findings), (Repeats{{&findings.front(), &findings.back()}}));
}

}  // namespace
}  // namespace ulpfuzz
