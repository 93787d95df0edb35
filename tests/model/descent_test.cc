#include "engine/model/descent.h"

#include <gtest/gtest.h>

namespace ulpfuzz::model {
namespace {

const Form kUnitBox{{}, {{"x", "x", DType::kFloat32, {16}, -1, 1}}};

// `term` gives one element's share of the margin and its slope.
Descent descend_sum(Method method, double offset,
                    const std::function<std::pair<double, double>(int, double)>& term) {
  Random random(1);
  const Measure measure = [&](const Input& input) {
    Reading reading{offset, {{}}};
    for (int i = 0; i < 16; ++i) {
      EXPECT_LE(std::fabs(input.values[0][i]), 1);
      const auto [share, slope] = term(i, kUnitBox.slots[0].held(input.values[0][i]));
      *reading.margin += share;
      reading.slopes[0].push_back(slope);
    }
    return reading;
  };
  return descend(uniform_input(kUnitBox, random), method, 8, measure, random);
}

TEST(Descent, EveryMethodReachesAFarCorner) {
  for (const Method method : {Method::kNewton, Method::kSigns, Method::kCurvature}) {
    const auto term = [](int i, double x) {
      return std::pair((i % 2 == 0 ? x : -x), (i % 2 == 0 ? 1.0 : -1.0));
    };
    EXPECT_LE(descend_sum(method, 15.9, term).margin.value(), 0) << static_cast<int>(method);
  }
}

TEST(Descent, CurvatureReachesTheExactBottomOfANarrowValley) {
  const auto term = [](int i, double x) {
    const double steepness = std::pow(1.3, i);
    return std::pair(steepness * (x - 0.375) * (x - 0.375), 2 * steepness * (x - 0.375));
  };
  EXPECT_EQ(descend_sum(Method::kCurvature, 0, term).margin.value(), 0);
}

TEST(Descent, StopsAtAFloor) {
  int measured = 0;
  const Descent reached = descend_sum(Method::kNewton, 1, [&](int i, double x) {
    measured += i == 0 ? 1 : 0;
    return std::pair(x * x, 2 * x);
  });
  EXPECT_NEAR(reached.margin.value(), 1, 0.05);
  EXPECT_FALSE(reached.is_nearly_there);
  EXPECT_LT(measured, 60);
}

}  // namespace
}  // namespace ulpfuzz::model
