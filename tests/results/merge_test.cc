#include "engine/results/merge.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

using Names = std::vector<std::string>;

Results run_with(const std::string& id, DType dtype, const Names& failing, const Names& passing = {},
                 const std::string& version = "1.0") {
  Results report;
  for (const Names& names : {failing, passing}) {
    for (const std::string& name : names) report.targets.push_back({name, "torch", version});
  }
  report.findings.push_back({.id = id,
                             .rank = Rank::kWrong,
                             .signature = {{"exp"}, Trigger{}, std::string(name_of(dtype))},
                             .dtypes = {dtype},
                             .failing = failing,
                             .passing = passing});
  return report;
}

std::vector<Finding> findings_of(const Results& first, const Results& second) {
  Results whole;
  add_run(whole, first, 0);
  add_run(whole, second, 0);
  return whole.findings;
}

TEST(Merge, OneCauseMetFirstInOtherDTypesIsOneFinding) {
  const Results first = run_with("exp-1", DType::kFloat32, {"a"});
  Results second = run_with("exp-2", DType::kFloat64, {"a"});
  EXPECT_EQ(findings_of(first, second).size(), 2U);
  second.findings.front().dtypes.insert(DType::kFloat32);
  const std::vector<Finding> findings = findings_of(first, second);
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings.front().dtypes, (std::set{DType::kFloat32, DType::kFloat64}));
}

TEST(Merge, FindingsThatContradictStayApartUnderTwoIds) {
  const std::vector<Finding> findings = findings_of(run_with("exp-1", DType::kFloat32, {"a"}, {"b"}),
                                                    run_with("exp-1", DType::kFloat32, {"a", "b"}));
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings.back().id, "exp-1-2");
}

TEST(Merge, OneNameForTwoVersionsIsTwoTargets) {
  const std::vector<Finding> findings = findings_of(run_with("exp-1", DType::kFloat32, {"a"}),
                                                    run_with("exp-1", DType::kFloat32, {"a"}, {}, "2.0"));
  ASSERT_EQ(findings.size(), 1U);
  EXPECT_EQ(findings.front().failing, (Names{"a", "a (2.0)"}));
}

}  // namespace
}  // namespace ulpfuzz
