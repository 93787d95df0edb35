#include "engine/triage/known.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "engine/report/drafts.h"
#include "engine/triage/extent.h"
#include "tests/base/refusal.h"
#include "tests/base/scratch_file.h"
#include "tests/generate/shipped_cases.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

const std::string kKnownExp = "[[known]]\nop = 'exp'\nreason = 'upstream knows'\nceiling = 100\n";

bool is_known_with(const std::string& more, const std::string& version = "2.5.1+cu121", Extended ulps = 8,
                   const std::set<std::string>& conditions = {"strided"}) {
  Finding finding{.signature = {{"exp"}},
                  .dtypes = {DType::kFloat32, DType::kFloat64},
                  .failing = {"it"},
                  .worst_ulps = ulps,
                  .conditions = conditions};
  mark_known(finding, KnownIndex(parse_known(kKnownExp + more, "known.toml")),
             {{"it", "torch", version, "cuda:1"}});
  return finding.known.has_value();
}

TEST(Known, EveryFieldMustFit) {
  for (const char* fits : {"", "kind = 'Value'", "dtypes = ['float32', 'float64', 'int8']", "device = 'cuda'",
                           "dtypes = ['fp32', 'np.double']", "when = 'strided'", "versions = '>=2.5, <2.10'",
                           "versions = '2.5.1'"})
    EXPECT_TRUE(is_known_with(fits)) << fits;
  for (const char* differs : {"kind = 'nan'", "oracle = 'gradient'", "dtypes = 'float32'", "device = 'cpu'",
                              "when = ['strided', 'long']", "modes = 'tf32'", "library = 'jax'",
                              "versions = '<2.5.1'", "versions = '>2.10'", "versions = '>=2, !=2.5.1'"})
    EXPECT_FALSE(is_known_with(differs)) << differs;
  EXPECT_TRUE(is_known_with("versions = '<=2.5'", "2.5.0"));
}

TEST(Known, AnEntryMayNameItsCauses) {
  EXPECT_TRUE(is_known_with("causes = ['exp|crash|killed', 'exp|reference|value']"));
  EXPECT_FALSE(is_known_with("causes = ['exp|reference|value|reverse x']"));
}

TEST(Known, EveryApiOfAFindingMustBeListed) {
  const auto is_known_in = [](std::set<std::string> apis) {
    Finding finding{.signature = {{"exp"}},
                    .apis = std::move(apis),
                    .dtypes = {DType::kFloat32},
                    .failing = {"it"},
                    .worst_ulps = 8};
    const std::string text = kKnownExp + "apis = ['torch.*', '!torch.ops.*', 'torch.ops.aten.*']";
    mark_known(finding, KnownIndex(parse_known(text, "known.toml")), {{"it", "torch", "2.5.1", "cpu"}});
    return finding.known.has_value();
  };
  EXPECT_TRUE(is_known_in({"torch.exp", "torch.ops.aten.exp"}));
  EXPECT_FALSE(is_known_in({"torch.exp", "mine.exp"}));
  EXPECT_FALSE(is_known_in({"torch.ops.mine.exp"}));
  EXPECT_FALSE(is_known_in({}));
}

TEST(Known, EachShippedEntryIsNarrow) {
  const std::vector<KnownEntry> entries = read_shipped_known(ULPFUZZ_SOURCE_DIR "/configs/known");
  ASSERT_FALSE(entries.empty());
  for (const KnownEntry& entry : entries) {
    SCOPED_TRACE(entry.where.text());
    EXPECT_FALSE(entry.causes.empty() || entry.apis.empty() || entry.dtypes.empty() ||
                 entry.admits_regression);
    ASSERT_FALSE(entry.versions.empty());
    TargetInfo target{"it", entry.library, fmt::format("{}", fmt::join(entry.versions.front().second, ".")),
                      entry.device};
    target.modes = {entry.modes.begin(), entry.modes.end()};
    EXPECT_TRUE(entry.is_about(target));
    TargetInfo later = target;
    later.version = "9999";
    EXPECT_FALSE(entry.is_about(later));
    target.modes.emplace_back("unseen");
    EXPECT_FALSE(entry.is_about(target));
  }
}

TEST(Known, ASlightErrorHidesNoLargeOne) {
  EXPECT_TRUE(is_known_with("", "2.5.1", 100));
  EXPECT_FALSE(is_known_with("", "2.5.1", 101));
  EXPECT_FALSE(is_known_with("", "2.5.1", kInfinity));
}

TEST(Known, AMisplacedWriteIsKnownByAnyOfItsSymptoms) {
  const std::string entry = "oracle = 'memory'\nkind = 'stray-write'\nwhen = 'strided'";
  EXPECT_TRUE(is_known_with(entry, "2.5.1", 8, {"strided", "out"}));
  EXPECT_FALSE(is_known_with(entry, "2.5.1", 8, {"strided"}));
}

TEST(Known, MistakesNameTheirLineAndRemedy) {
  const auto refuses = [](const std::string& text, const std::string& part) {
    return is_refused([&] { read_known(ScratchFile("known.toml", text).path()); }, {part});
  };
  EXPECT_TRUE(refuses(kKnownExp + "dtype = 'float32'", ":5: 'dtype' is unknown; did you mean 'dtypes'?"));
  EXPECT_TRUE(refuses(kKnownExp + "versions = 'new'", ">=2.2, <2.6"));
  EXPECT_TRUE(refuses("[[known]]\nop = 'exp'\nreason = 'r'", "no 'ceiling'"));
  EXPECT_TRUE(refuses("op = 'exp'", "[[known]]"));
  EXPECT_TRUE(refuses("format = 2", "upgrade"));
  EXPECT_TRUE(refuses(kKnownExp + "versions = 2.10", ":5: as a number, 2.10 is 2.1"));
  EXPECT_TRUE(refuses(kKnownExp + "Ceiling = inf", "'ceiling' twice"));
  EXPECT_TRUE(refuses(kKnownExp + "arguments = 'scale < 2'", "scale < 0"));
}

class WrittenEntry : public testing::Test {
 protected:
  static Finding finding_with(std::map<DType, ErrorSize> errors) {
    Finding finding{.rank = Rank::kWrong, .signature = {{"exp"}}, .failing = {"new"}, .worst_ulps = 0};
    for (const auto& [dtype, size] : errors) {
      finding.dtypes.insert(dtype);
      note_error(finding, dtype, size);
    }
    return finding;
  }

  bool is_covered(Finding finding, const std::string& entries) {
    mark_known(finding, KnownIndex(parse_known(entries, "known.toml")), targets_);
    return finding.known.has_value();
  }

  std::vector<TargetInfo> targets_ = {{"old", "torch", "2.5.1"}, {"new", "torch", "2.14.1"}};
};

TEST_F(WrittenEntry, EachDtypeHasItsOwnCeiling) {
  const Finding seen = finding_with({{DType::kFloat32, {26, 1}}, {DType::kFloat64, {1e9, 1}}});
  const std::string entries = known_entries(seen, targets_);
  EXPECT_TRUE(is_covered(seen, entries));
  EXPECT_TRUE(is_covered(finding_with({{DType::kFloat32, {100, 1}}}), entries));
  EXPECT_FALSE(is_covered(finding_with({{DType::kFloat32, {260, 1}}}), entries));
}

TEST_F(WrittenEntry, ALostTailDoesNotAdmitALargeError) {
  const Finding tail = finding_with({{DType::kFloat32, {1.6e7, 3e-8}}});
  const std::string entries = known_entries(tail, targets_);
  EXPECT_TRUE(is_covered(tail, entries));
  EXPECT_FALSE(is_covered(finding_with({{DType::kFloat32, {1.3e7, 0.75}}}), entries));
}

TEST_F(WrittenEntry, AFaultWithNoSizeIsKnownOnlyAtTheArgumentsThatItNeeds) {
  Finding nan = finding_with({{DType::kFloat32, {kInfinity, kInfinity}}});
  nan.trigger = {"scale = -1.0"};
  nan.arguments = {"scale < 0", "is_causal = false"};
  const std::string entries = known_entries(nan, targets_);
  nan.arguments = {"scale < 0", "is_causal = true"};
  EXPECT_TRUE(is_covered(nan, entries));
  nan.arguments = {"is_causal = false"};
  EXPECT_FALSE(is_covered(nan, entries));
}

TEST_F(WrittenEntry, ARegressionNeedsAnEntryOfItsOwn) {
  Finding lost = finding_with({{DType::kFloat32, {8, 1}}});
  lost.passing = {"old"};
  for (const Rank rank : {Rank::kRegression, Rank::kCrash}) {
    lost.rank = rank;
    EXPECT_FALSE(is_covered(lost, kKnownExp));
    EXPECT_FALSE(is_covered(lost, kKnownExp + "versions = '>=2.5.1'"));
    EXPECT_TRUE(is_covered(lost, kKnownExp + "versions = '>=2.14'"));
  }
  lost.passing.clear();
  lost.conditions = {kPassedBefore};
  EXPECT_FALSE(is_covered(lost, kKnownExp + "versions = '>=2.14'"));
  EXPECT_TRUE(is_covered(lost, known_entries(lost, targets_)));
}

TEST(Known, AFindingHasTheErrorOfItsWorstTargetAndTheSignsOfItsArguments) {
  const TestCase test =
      softmax_of_product(tensor_of(DType::kFloat32, {1, 1}, {{1}}), vector_of(DType::kFloat32, {-3}));
  Verdict slight{Outcome::kFail, OracleName::kReference, Symptom::kValue};
  slight.observed = slight.expected = {1};
  Verdict gross = slight;
  slight.error = 0x1p-20;
  gross.error = 0.5;
  const ErrorSize size = error_size(test, {{}, {{{slight}}, {{gross}}}}, slight);
  EXPECT_EQ(size.ulps, 0x1p22);
  EXPECT_EQ(size.absolute, 0.5);
  EXPECT_EQ(argument_facts(test), std::set<std::string>{"b < 0"});
}

}  // namespace
}  // namespace ulpfuzz
