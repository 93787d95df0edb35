#include <gtest/gtest.h>

#include "core/base/error.h"
#include "engine/cli/settings.h"

namespace ulpfuzz {
namespace {

const Host kNoHost;

bool takes(const Subcommand& command, const FlagInfo& flag) {
  return std::ranges::count(command.flags, &flag) == 1;
}

TEST(Options, DurationsAddTheirParts) {
  EXPECT_EQ(parse_seconds("90"), 90);
  EXPECT_EQ(parse_seconds("1h30m"), 5400);
  EXPECT_EQ(parse_seconds("1d 2 mins"), 86520);
  for (const char* text : {"", "0", "-1s", "1h30", "nan", "366d"})
    EXPECT_THROW(parse_seconds(text), UserError) << text;
}

TEST(Options, SizesNeedAUnit) {
  EXPECT_EQ(parse_bytes("1.5G"), std::int64_t{3} << 29);
  EXPECT_EQ(parse_bytes("16 MiB"), 16 << 20);
  for (const char* text : {"16", "1K", "1025G"}) EXPECT_THROW(parse_bytes(text), UserError) << text;
}

TEST(Options, CountsAreDecimalAndWithinTheirLimit) {
  EXPECT_EQ(parse_count<10>("010"), 10);
  for (const char* text : {"0", "-1", "11", "0x1", "1e1"})
    EXPECT_THROW(parse_count<10>(text), UserError) << text;
}

TEST(Options, RangeMayNameAnArgument) {
  const std::vector<NamedRange> ranges = parse_ranges({"-6:0.5", "w=0:inf"});
  ASSERT_EQ(ranges.size(), 2U);
  EXPECT_EQ(ranges[0].name, std::nullopt);
  EXPECT_EQ(ranges[0].low, -6);
  EXPECT_EQ(ranges[1].name, "w");
  EXPECT_THROW(parse_ranges({"2:1"}), UserError);
}

TEST(Options, GivenRanksReplaceACommandsDefault) {
  const Settings settings = {{"fail-on", {"crash, Wrong"}}};
  EXPECT_TRUE((OutputOptions{{}, {Rank::kEdge}}.gate.failing.contains(Rank::kEdge)));
  EXPECT_EQ((OutputOptions{{&settings}, {Rank::kEdge}}.gate.failing), (std::set{Rank::kCrash, Rank::kWrong}));
}

TEST(Options, CommandTakesOnlyTheFlagsThatItReads) {
  EXPECT_TRUE(takes(fuzz_command(), kTargetFlag));
  EXPECT_FALSE(takes(diff_command(), kTargetFlag));
  EXPECT_TRUE(takes(apis_command(), kImportFlag));
  EXPECT_FALSE(takes(apis_command(), kTimeoutFlag));
}

TEST(Options, DatabaseStoresTheSubjectAndAbsolutePathsButNoFolder) {
  const Subcommand diff = diff_command();
  const Invocation invocation{
      diff, kNoHost, {{"old", {"a"}}, {"new", {"b"}}, {"out", {"night"}}, {"known", {"k.toml"}}}};
  const Settings stored = {{"subject", {"a", "b"}}, {"known", {std::filesystem::absolute("k.toml")}}};
  EXPECT_EQ(settings_to_store(invocation), stored);
}

TEST(Options, ResumeReplacesTheWholeBudgetAndKeepsTheRest) {
  const Subcommand fuzz = fuzz_command();
  const Settings stored = {{"time", {"5s"}}, {"seed", {"7"}}, {"fail-on", {}}};
  Invocation invocation{fuzz, kNoHost, {{"calls", {"10"}}}};
  recall_settings(stored, invocation);
  EXPECT_EQ(invocation.settings, (Settings{{"calls", {"10"}}, {"seed", {"7"}}, {"fail-on", {"none"}}}));
  Invocation other{fuzz, kNoHost, {{"seed", {"8"}}}};
  EXPECT_THROW(recall_settings(stored, other), UserError);
}

}  // namespace
}  // namespace ulpfuzz
