#include "engine/triage/duplicates.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

Finding wrong_in(const std::string& op, const std::string& api, const std::string& observed = "1.0") {
  return {.id = op + "-" + observed,
          .rank = Rank::kWrong,
          .signature = {{op}, Trigger{}, "float32"},
          .apis = {api},
          .dtypes = {DType::kFloat32},
          .failing = {"a"},
          .element = ElementFigures{{}, observed, "2.0"}};
}

bool are_one_cause(const Finding& a, const Finding& b) { return duplicates_among({a, b}).size() == 1; }

TEST(Duplicates, SiblingsAreOneCauseAndModesAreNot) {
  EXPECT_TRUE(are_one_cause(wrong_in("mean", "lib.mean"), wrong_in("mean_as", "lib.Tensor.mean_", "3.0")));
  EXPECT_TRUE(are_one_cause(wrong_in("pool1d", "lib.pool1d"), wrong_in("pool2d", "lib.pool2d", "3.0")));
  EXPECT_FALSE(are_one_cause(wrong_in("i0", "lib.i0"), wrong_in("i1", "lib.i1")));
  EXPECT_FALSE(are_one_cause(wrong_in("mean", "lib.mean"), wrong_in("index_mean", "lib.index_reduce")));
  EXPECT_FALSE(
      are_one_cause(wrong_in("zoom_cubic", "lib.zoom"), wrong_in("zoom_nearest", "lib.zoom", "3.0")));
}

TEST(Duplicates, EqualValuesTellOnlyWhereTheyHaveManyDigits) {
  EXPECT_TRUE(is_distinctive({-0.00039994717F}, DType::kFloat32));
  for (const float round : {1.0F, 0.0F, 0.1F, 1e-30F, 1e8F, 12345.0F})
    EXPECT_FALSE(is_distinctive({round}, DType::kFloat32)) << round;
  Finding elu = wrong_in("elu", "lib.elu");
  Finding celu = wrong_in("celu", "lib.celu");
  EXPECT_FALSE(are_one_cause(elu, celu));
  elu.signature.fingerprint = celu.signature.fingerprint = "-0.00039994717 for -0.00039992";
  EXPECT_TRUE(are_one_cause(elu, celu));
}

TEST(SameCause, NeedsOneOpSymptomTriggerAndKernel) {
  const Finding first = wrong_in("mean", "lib.mean");
  EXPECT_TRUE(same_cause(first, wrong_in("mean", "lib.Tensor.mean", "3.0")));
  const std::vector<void (*)(Finding&)> changes = {
      [](Finding& each) { each.signature.op = "sum"; },
      [](Finding& each) { each.signature.symptom = Symptom::kInfinity; },
      [](Finding& each) { each.signature.is_suspect = true; },
      [](Finding& each) { each.signature.trigger->is_long = true; },
      [](Finding& each) {
        each.signature.kernel_class = "half";
        each.dtypes = {DType::kFloat16};
      }};
  for (const auto change : changes) {
    Finding second = first;
    change(second);
    EXPECT_FALSE(same_cause(first, second));
  }
}

TEST(SameCause, AFailureThatWasNotShrunkToItsEndJoinsWhateverItsTrigger) {
  const Finding small = wrong_in("mean", "lib.mean");
  Finding large = small;
  large.signature.trigger->is_long = true;
  large.has_settled_trigger = false;
  EXPECT_TRUE(same_cause(small, large));
  EXPECT_FALSE(same_cause(large, small));
}

TEST(Duplicates, AnotherTriggerTargetOrKernelIsAnotherCause) {
  const Finding first = wrong_in("mean", "lib.mean");
  const std::vector<void (*)(Finding&)> changes = {
      [](Finding& each) { each.signature.trigger->is_strided = true; },
      [](Finding& each) { each.failing = {"b"}; }, [](Finding& each) { each.dtypes = {DType::kComplex64}; },
      [](Finding& each) { each.signature.derivatives.resize(1); },
      [](Finding& each) { each.known = "accepted"; }};
  for (const auto change : changes) {
    Finding second = wrong_in("mean_as", "lib.mean");
    change(second);
    EXPECT_FALSE(are_one_cause(first, second));
  }
}

Finding crash_in(const std::string& api, const std::string& signal, const std::string& edit,
                 Rank rank = Rank::kMisuse) {
  return {.id = edit + signal,
          .rank = rank,
          .signature = {{.op = api,
                         .oracle = OracleName::kCrash,
                         .symptom = Symptom::kKilled,
                         .variation = edit.empty() ? "" : "near miss " + edit,
                         .ending = signal}},
          .oracle = OracleName::kCrash,
          .symptom = Symptom::kKilled,
          .apis = {api},
          .failing = {"a"}};
}

TEST(Duplicates, AFunctionThatChecksTooLittleIsListedOnceForEachKindOfDamage) {
  const Finding first = crash_in("lib.pool", "SIGSEGV", "x empty");
  EXPECT_TRUE(are_one_cause(first, crash_in("lib.ops.pool", "SIGABRT", "index value")));
  EXPECT_FALSE(are_one_cause(first, crash_in("lib.pool", "SIGFPE", "stride zero")));
  EXPECT_FALSE(are_one_cause(first, crash_in("lib.pad", "SIGSEGV", "x empty")));
}

TEST(Duplicates, AWrapperGoesWithItsKernelButNotWithADerivative) {
  const auto are_one = [](const std::string& api, const std::string& other) {
    return are_one_cause(crash_in(api, "SIGSEGV", "x empty"), crash_in(other, "SIGSEGV", "y empty"));
  };
  EXPECT_TRUE(are_one("lib.weight_norm", "lib._weight_norm_interface"));
  EXPECT_TRUE(are_one("lib.native_batch_norm_backward", "lib.batch_norm_backward"));
  EXPECT_FALSE(are_one("lib.batch_norm", "lib.batch_norm_backward"));
  EXPECT_FALSE(are_one("lib.norm", "lib.batch_norm"));
  EXPECT_FALSE(are_one("lib.norm_backward", "lib.batch_norm_backward"));
}

TEST(Duplicates, ANearMissJoinsAValidCallOnlyIfItsUneditedSpellingDoes) {
  std::vector<Finding> findings = {crash_in("lib.pool", "SIGSEGV", "", Rank::kCrash),
                                   crash_in("lib.ops.pool", "SIGSEGV", "1 zero")};
  EXPECT_TRUE(duplicates_among(findings).empty());
  findings.push_back(crash_in("lib.ops.pool", "SIGABRT", ""));
  EXPECT_EQ(duplicates_among(findings),
            (Duplicates{{&findings[1], findings.data()}, {&findings[2], findings.data()}}));
}

Finding running(const std::string& op, std::vector<std::string> operators) {
  Finding finding = wrong_in(op, "lib." + op);
  finding.trace.operators = std::move(operators);
  return finding;
}

TEST(Duplicates, ACompositeGoesUnderABuggyOperatorThatItRunsAndJoinsNoTwo) {
  const std::vector findings = {running("lu", {"lu", "tril", "triu"}), running("tril", {"tril"}),
                                running("triu", {"triu"})};
  EXPECT_EQ(duplicates_among(findings), (Duplicates{{findings.data(), &findings[1]}}));
}

TEST(Duplicates, OperatorsTellOnlyWithTheSameTriggerAndAnotherFunction) {
  const Finding inner = running("norm", {"norm"});
  Finding outer = running("cosine", {"cosine", "norm"});
  EXPECT_TRUE(are_one_cause(inner, outer));
  EXPECT_FALSE(are_one_cause(running("add", {}), outer));
  EXPECT_FALSE(are_one_cause(running("renorm", {"norm", "renorm"}), outer));
  outer.signature.trigger->extremity = Extremity::kExtreme;
  EXPECT_FALSE(are_one_cause(inner, outer));

  Finding product = wrong_in("scatter_prod", "lib.scatter");
  Finding least = wrong_in("scatter_amin", "lib.scatter", "3.0");
  product.trace.operators = least.trace.operators = {"scatter"};
  EXPECT_FALSE(are_one_cause(product, least));
}

TEST(Duplicates, CrashesInOnePlaceAreOneCause) {
  Finding valid = crash_in("lib.conv1d", "SIGSEGV", "", Rank::kCrash);
  Finding spoiled = crash_in("lib.LazyConv", "SIGSEGV", "x empty");
  EXPECT_FALSE(are_one_cause(valid, spoiled));
  valid.trace.site = spoiled.trace.site = "here";
  EXPECT_TRUE(are_one_cause(valid, spoiled));
  spoiled.trace.site = "there";
  EXPECT_FALSE(are_one_cause(valid, spoiled));
}

TEST(Duplicates, TheMostUrgentStandsForTheCause) {
  std::vector<Finding> findings = {wrong_in("mean", "lib.mean"), wrong_in("mean_as", "lib.mean")};
  findings.front().rank = Rank::kEdge;
  EXPECT_EQ(duplicates_among(findings), (Duplicates{{&findings.front(), &findings.back()}}));
}

}  // namespace
}  // namespace ulpfuzz
