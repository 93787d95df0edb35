#include "engine/replay/run_comparison.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

// A run that makes one float32 number in each of the modules "0", "1" and so on.
ValueLog run_of(const std::vector<double>& numbers) {
  ValueLog log;
  for (const double each : numbers) {
    const std::string& key = log.keys.emplace_back(std::to_string(log.keys.size()));
    log.values[key] = {
        .module = key, .digest = fmt::format("{}", each), .sample = {each}, .unit_roundoff = 0x1p-24};
  }
  return log;
}

TEST(RunComparison, OneRoundingNeedsNoFurtherRun) {
  int reruns = 0;
  const RunComparison runs = compare_runs(run_of({1, 1}), run_of({1, 1 + 0x1p-23}), [&](int) {
    ++reruns;
    return run_of({1, 1});
  });
  EXPECT_EQ(runs.first.value().place.module, "1");
  EXPECT_FALSE(runs.unexplained.has_value());
  EXPECT_EQ(reruns, 0);
}

TEST(RunComparison, DifferenceIsExplainedOnlyWhereRoundingMovesTheValueAsFar) {
  const RunComparison runs = compare_runs(run_of({1, 1}), run_of({1.01, 1.01}), [](int) {
    return run_of({1.005, 1});
  });
  EXPECT_EQ(runs.first.value().place.module, "0");
  EXPECT_EQ(runs.unexplained.value().place.module, "1");
}

TEST(RunComparison, DifferencesAfterAnotherDrawFailNothing) {
  ValueLog after = run_of({2, 3});
  after.values.at("0").is_free = true;
  const RunComparison runs = compare_runs(run_of({1, 1}), after, [](int) { return run_of({1, 1}); });
  EXPECT_EQ(runs.choice.value().place.module, "0");
  EXPECT_FALSE(runs.unexplained.has_value());
}

}  // namespace
}  // namespace ulpfuzz
