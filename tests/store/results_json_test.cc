#include "engine/store/results_json.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

OrderedJson stored_comparison() {
  Results results{.seed = ~0ULL, .targets = {{"old"}, {"new"}}, .totals = {.calls = 9, .chains = 2}};
  results.targets.back().device_count = 4;
  results.targets.back().python = "/\U0001F40D/python";
  results.apis["torch.sin"] = {.has_reference = true, .refusal = "raises TypeError", .ops = {"sin"}};
  results.cells[{"sin", DType::kFloat16}] = {{}, {9, 8, 7, 1, kInfinity, "raises TypeError"}};
  results.coverage = {{Signal::kBlocks}, {}, {{5}, 3}, {{0.25, 9, 5}}};
  results.differences = {{1, 2}, {3}, {{Change::Kind::kShape, "sin"}}, {"torch.new"}, {}};
  results.add_gap({"torch.cos", "it has no formula"});
  return results_json(results);
}

TEST(StoredResults, ReadBackAsTheyWereWritten) {
  OrderedJson json = stored_comparison();
  const Results results = results_in(json);
  EXPECT_EQ(results_json(results), stored_comparison());
  EXPECT_TRUE(is_older(results.targets.front(), results.targets.back()));
}

TEST(StoredResults, TextIsMadePrintable) {
  OrderedJson json = stored_comparison();
  json["unjudged"][0]["reason"] = "a\x1b[2J\nb";
  json["diff"]["changes"][0]["apis"] = {"\x07"};
  const Results results = results_in(json);
  EXPECT_EQ(results.unjudged.front().reason, "a?[2J");
  EXPECT_EQ(results.differences->changes.front().apis, std::set<std::string>{"?"});
}

TEST(StoredResults, AValueOutOfRangeIsRefused) {
  const std::vector<std::pair<std::string, OrderedJson>> damage = {
      {"/totals/calls", -1},         {"/apis/0/valid", 1e300},          {"/matrix/0/target", 2},
      {"/matrix/0/dtype", "f3"},     {"/coverage/feedback/0", "smell"}, {"/diff/changes/0/kind", "size"},
      {"/large_memory", 1ULL << 63U}};
  for (const auto& [path, value] : damage) {
    OrderedJson json = stored_comparison();
    json.at(OrderedJson::json_pointer(path)) = value;
    EXPECT_ANY_THROW(results_in(json)) << path;
  }
}

}  // namespace
}  // namespace ulpfuzz
