#include "engine/replay/contrast_of_runs.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

// Each side has the nodes "a" and "b". Its wrong ones share one finding.
Results contrasted(const std::set<std::string>& wrong_before, const std::set<std::string>& wrong_after) {
  Results results;
  results.script.emplace();
  Finding& finding = results.findings.emplace_back(Finding{.id = "bug", .rank = Rank::kWrong});
  for (const auto& [side, wrong] : {std::pair("old", wrong_before), std::pair("new", wrong_after)}) {
    results.targets.push_back({.name = side});
    if (!wrong.empty()) finding.failing.emplace_back(side);
    for (const char* node : {"a", "b"}) {
      CallVerdict& call = results.script->calls.emplace_back();
      call.target = side;
      call.module = node;
      call.is_judged = true;
      call.verdict = wrong.contains(node) ? CallOutcome::kWrong : CallOutcome::kRounding;
      call.finding = wrong.contains(node) ? finding.id : "";
    }
  }
  contrast_runs(results);
  return results;
}

std::int64_t count_of(const Results& results, Contrast contrast) {
  return results.differences.value().of_script.at(static_cast<std::size_t>(contrast));
}

TEST(ContrastOfRuns, ABugOfBothSidesIsNoRegression) {
  const Results results = contrasted({"a"}, {"a"});
  EXPECT_EQ(count_of(results, Contrast::kWrongOnBoth), 1);
  EXPECT_EQ(count_of(results, Contrast::kWithinBounds), 1);
  EXPECT_EQ(results.findings.front().rank, Rank::kWrong);
}

TEST(ContrastOfRuns, ASharedBugDoesNotHideItsRegressionAtAnotherNode) {
  const Results results = contrasted({"a"}, {"a", "b"});
  EXPECT_EQ(count_of(results, Contrast::kRegressed), 1);
  EXPECT_EQ(results.findings.front().rank, Rank::kRegression);
}

TEST(ContrastOfRuns, ABugOfTheOldSideIsAFix) {
  const Results results = contrasted({"b"}, {});
  EXPECT_EQ(count_of(results, Contrast::kFixed), 1);
  EXPECT_EQ(results.findings.front().passing, std::vector<std::string>{"new"});
}

}  // namespace
}  // namespace ulpfuzz
