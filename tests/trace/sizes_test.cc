#include <gtest/gtest.h>

#include <cmath>

#include "engine/trace/size_fit.h"

namespace ulpfuzz {
namespace {

std::optional<std::string> rule_for(const std::function<Value(std::int64_t, std::int64_t)>& number) {
  const std::vector<Sizes> sizes = sizes_to_trace(parse_argument_list("x: float32[B,N]", {}));
  Value::List values;
  for (const Sizes& each : sizes) values.push_back(number(each.at("B"), each.at("N")));
  return fitted_text(values, sizes);
}

TEST(SizeFit, FindsTheRuleThatANumberFollows) {
  EXPECT_EQ(rule_for([](auto, auto n) { return Value{n - 1}; }), "1 * (N) - 1");
  EXPECT_EQ(rule_for([](auto b, auto n) { return Value{2 * b * n}; }), "2 * (B * N)");
  EXPECT_EQ(rule_for([](auto, auto n) { return Value{(n + 31) / 32}; }), "((N) + 31) // 32");
  EXPECT_EQ(rule_for([](auto, auto n) { return Value{0.5 / std::sqrt(n)}; }), "times_power(0.5, (N), -0.5)");
}

TEST(SizeFit, GivesNoRuleThatHoldsOnlyAtShortSizes) {
  EXPECT_EQ(rule_for([](auto, auto n) { return Value{std::min<std::int64_t>(n, 1024)}; }), std::nullopt);
}

TEST(SizeFit, TracesOnlyStatedSizes) {
  for (const Sizes& each : sizes_to_trace(parse_argument_list("x: half[B, 2*N]", {"N=10:100:8", "B=3"}))) {
    EXPECT_EQ(each.at("B"), 3);
    EXPECT_TRUE(each.at("N") % 8 == 0 && each.at("N") >= 10 && each.at("N") <= 100) << each.at("N");
  }
}

}  // namespace
}  // namespace ulpfuzz
