#include "engine/triage/duplicates.h"

#include <gtest/gtest.h>

#include <numeric>

#include "tests/triage/made_findings.h"

namespace ulpfuzz {
namespace {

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
      [](Finding& each) { each = losing_digits(derived(each)); },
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

TEST(Duplicates, ACompositeGoesUnderABuggyOperatorThatItRunsAndJoinsNoTwo) {
  const std::vector findings = {with_operators("lu", {"lu", "triangle", "tril"}),
                                with_operators("tril", {"tril"}), with_operators("triangle", {"triangle"})};
  EXPECT_EQ(duplicates_among(findings), (Duplicates{{findings.data(), &findings[1]}}));
}

TEST(Duplicates, OperatorsTellOnlyWithTheSameTriggerAndAnotherFunction) {
  const Finding inner = with_operators("norm", {"norm"});
  Finding outer = with_operators("cosine", {"cosine", "norm"});
  EXPECT_TRUE(are_one_cause(inner, outer));
  EXPECT_FALSE(are_one_cause(with_operators("add", {}), outer));
  EXPECT_FALSE(are_one_cause(with_operators("renorm", {"norm", "renorm"}), outer));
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

TEST(Duplicates, TheMostOrdinaryMemberLeadsItsGroup) {
  const auto in_half = [](const Finding& each) { return only_in(each, DType::kFloat16); };
  const std::vector findings = {in_half(on_large_values(with_operators("nanmean", {"nanmean"}))),
                                in_half(needing(wrong_in("nanmean", "lib.nanmean", "3.0"), {"long"}))};
  EXPECT_EQ(duplicates_among(findings), (Duplicates{{findings.data(), &findings[1]}}));
  std::vector reversed = {findings[1], findings[0]};
  reversed[0].trace.operators = {"nanmean", "nansum"};
  EXPECT_EQ(duplicates_among(reversed), (Duplicates{{&reversed[1], reversed.data()}}));
}

TEST(Duplicates, LengthSplitsAnOpOnlyOutsideTheHalfTypes) {
  const Finding overflow = showing(wrong_in("pool", "lib.pool"), Symptom::kInfinity);
  const Finding stall = needing(wrong_in("pool", "lib.pool"), {"long"});
  EXPECT_TRUE(are_one_cause(only_in(overflow, DType::kFloat16), only_in(stall, DType::kBFloat16)));
  EXPECT_FALSE(are_one_cause(overflow, stall));
}

TEST(Duplicates, MistakenStridesAreOneCauseInEveryDtype) {
  const Finding single = reading_filler(wrong_in("mm", "lib.mm"));
  const Finding half = only_in(showing(wrong_in("mm", "lib.mm"), Symptom::kInfinity), DType::kFloat16);
  EXPECT_TRUE(are_one_cause(strided(single), strided(half)));
  EXPECT_FALSE(are_one_cause(single, half));
  EXPECT_FALSE(are_one_cause(strided(single), needing(single, {"strided", "out"})));
}

TEST(Duplicates, SiblingsNeedLikeNamesAndTheSameUnusualFailure) {
  const auto stray = [](const std::string& name) {
    return needing(showing(with_operators(name, {name}), Symptom::kStrayWrite), {"out", "strided"});
  };
  EXPECT_TRUE(are_one_cause(stray("tril"), stray("triu")));
  // The signature of a misplaced write does not depend on the symptom that shows.
  Finding unwritten = stray("nanmedian");
  unwritten.symptom = Symptom::kUnwritten;
  EXPECT_TRUE(are_one_cause(stray("median"), unwritten));
  EXPECT_FALSE(are_one_cause(stray("tril"), stray("gelu")));
  EXPECT_FALSE(are_one_cause(stray("avg_pool"), stray("max_pool")));
  EXPECT_FALSE(are_one_cause(stray("tril"), only_in(stray("triu"), DType::kInt8)));
  EXPECT_FALSE(are_one_cause(losing_digits(with_operators("bessel_j0", {})),
                             losing_digits(with_operators("bessel_j1", {}))));
}

TEST(Duplicates, FunctionsOfOneKindWithNoInputFailByOneSize) {
  Finding hann = on_large_values(showing(with_operators("hann_window", {}), Symptom::kNan));
  Finding bartlett = on_large_values(showing(with_operators("bartlett_window", {}), Symptom::kInfinity));
  EXPECT_FALSE(are_one_cause(hann, bartlett));
  hann.facts.has_inputs = bartlett.facts.has_inputs = false;
  EXPECT_TRUE(are_one_cause(hann, bartlett));
}

TEST(Duplicates, OneKernelOutOfBoundsIsOneCauseWhateverTheSignal) {
  const Finding first = killed_by(derived(wrong_in("max_pool3d", "lib.max_pool3d")), "SIGSEGV");
  const Finding second = derived(wrong_in("max_pool2d_with_indices", "lib.max_pool2d"));
  EXPECT_TRUE(are_one_cause(first, killed_by(second, "SIGABRT")));
  EXPECT_FALSE(are_one_cause(first, killed_by(second, "SIGFPE")));
  EXPECT_TRUE(are_one_cause(first, showing(wrong_in("max_pool3d", "lib.max_pool3d"), Symptom::kCheck)));
  EXPECT_FALSE(are_one_cause(first, losing_digits(wrong_in("max_pool3d", "lib.max_pool3d"))));
}

TEST(Duplicates, TwoOpsForOneModeOfAFunctionAreOneCause) {
  Finding resize = wrong_in("resize_antialiased", "lib.interpolate");
  Finding zoom = wrong_in("zoom_antialiased", "lib.interpolate", "3.0");
  resize.trace.operators = zoom.trace.operators = {"upsample_aa"};
  EXPECT_TRUE(are_one_cause(resize, zoom));
  resize.arguments = {"mode = bilinear"};
  zoom.arguments = {"mode = bicubic"};
  EXPECT_FALSE(are_one_cause(resize, zoom));
}

TEST(Duplicates, ADerivativeGoesUnderACallThatFailsAlike) {
  const Finding call = wrong_in("resize", "lib.resize");
  const std::vector findings = {derived(call), call};
  EXPECT_EQ(duplicates_among(findings), (Duplicates{{findings.data(), &findings[1]}}));
  EXPECT_FALSE(are_one_cause(losing_digits(call), derived(call)));
  EXPECT_FALSE(are_one_cause(strided(call), derived(call)));
  EXPECT_FALSE(are_one_cause(only_in(call, DType::kFloat64), derived(call)));
}

TEST(Duplicates, AnUnstableFormulaIsOneCauseForEachMethod) {
  Finding digits = only_in(losing_digits(derived(wrong_in("law", "lib.Law"))), DType::kFloat64);
  Finding overflow = showing(wrong_in("law", "lib.Law"), Symptom::kInfinity);
  digits.arguments = overflow.arguments = {"method = cdf"};
  EXPECT_TRUE(are_one_cause(digits, on_large_values(overflow)));
  EXPECT_FALSE(are_one_cause(digits, overflow));
  overflow.arguments = {"method = icdf"};
  EXPECT_FALSE(are_one_cause(digits, on_large_values(overflow)));
}

TEST(Duplicates, ACallerInheritsOnlyWhatItsOperatorIsKnownToGetWrong) {
  Finding ndtr = losing_digits(with_operators("ndtr", {"erf", "ndtr"}));
  ndtr.dtypes.insert(DType::kBFloat16);
  const Finding erf = losing_digits(with_operators("erf", {"erf"}));
  EXPECT_TRUE(are_one_cause(erf, ndtr));
  EXPECT_TRUE(are_one_cause(erf, derived(ndtr)));
  EXPECT_FALSE(are_one_cause(derived(erf), ndtr));
  EXPECT_FALSE(are_one_cause(only_in(erf, DType::kBFloat16), ndtr));
  EXPECT_FALSE(are_one_cause(with_operators("erf", {"erf"}), ndtr));

  const Finding softmax = only_in(with_operators("softmax", {"softmax"}), DType::kFloat16);
  const Finding entropy = only_in(with_operators("entropy", {"entropy", "softmax"}), DType::kFloat16);
  EXPECT_FALSE(are_one_cause(needing(softmax, {"long"}), entropy));
}

TEST(Duplicates, AFailedCheckOfAStridedOutputGoesUnderTheOperatorThatMisplacesIt) {
  const Finding tril =
      needing(showing(with_operators("tril", {"tril"}), Symptom::kStrayWrite), {"out", "strided"});
  const Finding lu = showing(with_operators("lu", {"lu", "tril"}), Symptom::kCheck);
  EXPECT_TRUE(are_one_cause(tril, needing(lu, {"out", "strided"})));
  EXPECT_FALSE(are_one_cause(tril, lu));
}

TEST(Duplicates, ACompositeIsNoCauseOfOthersThatRunItsOperators) {
  EXPECT_FALSE(
      are_one_cause(with_operators("gumbel", {"sign"}), with_operators("lp_pool", {"avg_pool", "sign"})));
}

TEST(Duplicates, ANumberThatAnIntegerTypeCannotHoldIsOneCauseInEveryOp) {
  Finding less = only_in(with_operators("less", {}), DType::kInt32);
  Finding fmod = only_in(with_operators("fmod", {"fmod"}), DType::kUInt8);
  const Finding own = only_in(wrong_in("fmod", "lib.fmod", "3.0"), DType::kUInt8);
  less.facts.has_unheld_number = fmod.facts.has_unheld_number = true;
  EXPECT_TRUE(are_one_cause(less, fmod));
  EXPECT_FALSE(are_one_cause(fmod, own));
}

Finding reaching(Finding finding, std::uint64_t first_block, std::size_t count) {
  finding.trace.blocks.resize(count);
  std::iota(finding.trace.blocks.begin(), finding.trace.blocks.end(), first_block);
  return finding;
}

TEST(Duplicates, BlocksTellWhereOneCallReachesNearlyAllOfAnothersAndFailsAlike) {
  const Finding bag = reaching(with_operators("bag", {"lookup", "norm"}), 0, 20);
  const Finding cosine = with_operators("cosine", {"dot", "norm"});
  EXPECT_FALSE(are_one_cause(bag, cosine));
  EXPECT_TRUE(are_one_cause(bag, reaching(cosine, 1, 100)));
  EXPECT_FALSE(are_one_cause(bag, reaching(cosine, 5, 100)));
  EXPECT_FALSE(are_one_cause(bag, reaching(losing_digits(cosine), 0, 20)));
  EXPECT_FALSE(are_one_cause(reaching(bag, 0, 2), reaching(cosine, 0, 2)));
}

TEST(Duplicates, TheBlocksOfARoutineJoinItsCallersAndACallerJoinsNoTwoRoutines) {
  const auto calling = [](const std::string& op, std::uint64_t first_block, std::size_t count) {
    return reaching(with_operators(op, {"norm", op + "_step"}), first_block, count);
  };
  EXPECT_EQ(duplicates_among({calling("a", 0, 50), calling("b", 40, 50), calling("c", 40, 10)}).size(), 2U);
  EXPECT_EQ(duplicates_among({calling("a", 0, 50), calling("b", 0, 10), calling("c", 40, 10)}).size(), 1U);
}

TEST(Duplicates, BlocksOfCommonCodeTellNothing) {
  const Finding bag = reaching(with_operators("bag", {"lookup", "norm"}), 0, 20);
  EXPECT_FALSE(are_one_cause(bag, reaching(with_operators("gelu", {"gelu"}), 0, 20)));
  const std::vector findings = {bag, reaching(with_operators("cosine", {"dot", "norm"}), 0, 20),
                                reaching(losing_digits(with_operators("erf", {})), 0, 100)};
  EXPECT_TRUE(duplicates_among(findings).empty());
}

}  // namespace
}  // namespace ulpfuzz
