#include "engine/triage/urgency.h"

#include <gtest/gtest.h>

#include "engine/store/finding_json.h"
#include "tests/triage/made_findings.h"

namespace ulpfuzz {
namespace {

TEST(Urgency, StrayAccessLeadsThenGrossErrorsOnOrdinaryInputThenTheRest) {
  const std::vector<Finding> in_order = {killed_by(wrong_in("a", "lib.f"), "SIGSEGV"),
                                         reading_filler(wrong_in("b", "lib.f")),
                                         strided(derived(wrong_in("c", "lib.f"))),
                                         wrong_in("d", "lib.f"),
                                         derived(wrong_in("e", "lib.f")),
                                         derived(derived(wrong_in("f", "lib.f"))),
                                         on_large_values(killed_by(wrong_in("g", "lib.f"), "SIGFPE")),
                                         on_large_values(wrong_in("h", "lib.f")),
                                         losing_digits(wrong_in("i", "lib.f")),
                                         ranked(reading_filler(wrong_in("j", "lib.f")), Rank::kEdge),
                                         ranked(killed_by(wrong_in("k", "lib.f"), "SIGSEGV"), Rank::kMisuse)};
  // The ids run against the wanted order, so that they cannot be what gives it.
  std::vector<Finding> findings(in_order.rbegin(), in_order.rend());
  for (std::size_t i = 0; i < findings.size(); ++i) findings[i].id = std::string(i + 1, 'x');
  std::string ops;
  for (const Finding* each : by_urgency(findings)) ops += each->signature.op;
  EXPECT_EQ(ops, "abcdefghijk");
}

TEST(Urgency, AHugeResultOfModerateValuesIsAStrayRead) {
  Finding finding = wrong_in("conv", "lib.conv");
  finding.element->error = 9e31;
  finding.element->ulps = 4e38;
  EXPECT_EQ(harm_of(finding), Harm::kStrayAccess);
  EXPECT_EQ(harm_of(on_large_values(finding)), Harm::kGross);
}

TEST(Urgency, ATinyErrorIsLostDigitsEvenIfNoDigitIsRight) {
  Finding finding = wrong_in("tail", "lib.tail");
  finding.element->error = 2e-9;
  EXPECT_EQ(harm_of(finding), Harm::kLostDigits);
}

TEST(Urgency, ARegressionThatLosesDigitsComesBeforeAGrossErrorThatIsOld) {
  const std::vector findings = {wrong_in("a", "lib.f"),
                                ranked(losing_digits(wrong_in("b", "lib.f")), Rank::kRegression)};
  EXPECT_EQ(by_urgency(findings).front(), &findings.back());
}

TEST(Urgency, FactsAndBlocksAreStoredAndMayBeMissing) {
  Finding finding = on_large_values(reading_filler(wrong_in("median", "lib.median")));
  finding.trace.blocks = {7, 0xfedcba9876543210};
  OrderedJson json = finding_json(finding);
  EXPECT_EQ(finding_in(json).facts, finding.facts);
  EXPECT_EQ(finding_in(json).trace.blocks, finding.trace.blocks);
  json["blocks"] = "7 block";
  EXPECT_THROW(finding_in(json), SpecError);
  json.erase("blocks");
  json.erase("facts");
  EXPECT_EQ(finding_in(json).facts, CaseFacts{});
  EXPECT_TRUE(finding_in(json).trace.blocks.empty());
}

}  // namespace
}  // namespace ulpfuzz
