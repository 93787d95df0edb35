#include "engine/feedback/cause_rates.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

TEST(CauseRates, AnArmGainsByItsCausesForItsCostAndNotByTheirNumber) {
  CauseRates rates;
  for (int i = 0; i < 200; ++i) {
    rates.add(0, i % 2, 1000);
    rates.add(1, i % 4 == 0 ? 1 : 0, 100);
  }
  EXPECT_GT(rates.factor(1), 2);
  EXPECT_LT(rates.factor(0), 1);
}

TEST(CauseRates, AnArmThatStartsLateIsNotHeldToTheEasyCausesOfTheStart) {
  CauseRates rates;
  for (int i = 0; i < 100; ++i) rates.add(0, 1, 10);
  for (int i = 0; i < 40; ++i) {
    rates.add(0, i % 2, 10'000);
    rates.add(1, 1 - i % 2, 10'000);
  }
  EXPECT_NEAR(rates.factor(1), 1, 0.2);
}

TEST(CauseRates, AnArmThatFindsNothingIsNotStarved) {
  CauseRates rates;
  for (int i = 0; i < 1000; ++i) {
    rates.add(0, 1, 10);
    rates.add(1, 0, 10);
  }
  EXPECT_EQ(rates.factor(1), CauseRates::kLeastFactor);
}

}  // namespace
}  // namespace ulpfuzz
