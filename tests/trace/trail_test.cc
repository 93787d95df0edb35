#include "engine/trace/trail.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include "core/base/file.h"

namespace ulpfuzz {
namespace {

std::string scaling(const std::string& factor, const std::string& results = R"([{"text": "t2"}])",
                    const std::string& source = "a.py:1") {
  return fmt::format(
      R"({{"source": "{}", "api": "mul", "arguments": [{{"text": "t1"}}], "keywords": {{"by": {}}}, )"
      R"("modes": [], "results": {}}})"
      "\n",
      source, factor, results);
}

std::optional<Divergence> divergence_of(const std::string& first, const std::string& second) {
  const ScratchFolder scratch;
  write_text(scratch.path() / "first", first);
  write_text(scratch.path() / "second", second);
  return first_divergence(scratch.path() / "first", scratch.path() / "second");
}

TEST(Trail, RunsAgreeDespiteRoundingAndMovedLines) {
  EXPECT_FALSE(divergence_of(scaling("0.1") + scaling("2"),
                             scaling("0.10000000149", R"([{"text": "t2"}])", "a.py:7") + scaling("2.0")));
}

TEST(Trail, NumberThatIsSlightlyOffIsADivergence) {
  EXPECT_TRUE(divergence_of(scaling("1e-8"), scaling("1.001e-8")));
  EXPECT_TRUE(divergence_of(scaling("1000000"), scaling("1000001")));
  EXPECT_TRUE(divergence_of(scaling("[1, 2]"), scaling("[1, 2, 3]")));
}

TEST(Trail, DivergenceSaysWhereAndWhatEachRunDoes) {
  const Divergence raised =
      divergence_of(scaling("2") + scaling("3"), scaling("2") + scaling("3", "null", "a.py:2")).value();
  EXPECT_EQ(raised.source, "a.py:2");
  EXPECT_EQ(raised.first, "calls mul(t1, by=3) -> t2");
  EXPECT_EQ(raised.second, "calls mul(t1, by=3), which raises");
}

TEST(Trail, StepThatOnlyOneRunRepeatsIsADivergence) {
  EXPECT_EQ(divergence_of(scaling("2"), scaling("2") + scaling("2")).value().first, "ends");
  EXPECT_EQ(divergence_of(scaling("2") + scaling("2"), scaling("2")).value().second, "ends");
}

}  // namespace
}  // namespace ulpfuzz
