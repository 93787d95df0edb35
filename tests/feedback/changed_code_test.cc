#include "engine/feedback/changed_code.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

using Bodies = std::vector<ProbeStore::Body>;

// Op n is the first to reach block n of the old side, and block 10 + n of the new.
std::vector<double> factors_of(const Bodies& old_side, const Bodies& new_side) {
  static const std::array<Op, 3> ops{};
  ChangedCode code;
  code.add(0, old_side);
  code.add(1, new_side);
  std::vector<double> factors;
  for (const auto& [op, factor] : code.factors([](std::uint64_t block) { return &ops.at(block % 10); }))
    factors.push_back(factor);
  return factors;
}

TEST(ChangedCode, TheOpOfAChangedFunctionGetsMostOfTheCost) {
  EXPECT_EQ(factors_of({{0, 7}, {1, 8}, {2, 9}}, {{10, 7}, {11, 80}, {12, 9}}), (std::vector{0.5, 3.0, 0.5}));
}

TEST(ChangedCode, NoOpIsPreferredWhereNothingOrEverythingChanged) {
  const std::vector equal = {1.0, 1.0};
  EXPECT_EQ(factors_of({{0, 7}, {1, 8}}, {{10, 7}, {11, 8}}), equal);
  EXPECT_EQ(factors_of({{0, 7}, {1, 8}}, {{10, 70}, {11, 80}}), equal);
}

}  // namespace
}  // namespace ulpfuzz
