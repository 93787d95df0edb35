#include "core/spec/degree.h"

#include <gtest/gtest.h>

#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

std::optional<double> degree_of_text(const std::string& text) {
  const Expression formula = expression(text, {vector_of(DType::kFloat32, {1, 2})}, DType::kFloat32);
  return degree_of(formula.graph, formula.root);
}

TEST(Degree, FollowsProductsAndIsLostInMixedSums) {
  EXPECT_EQ(degree_of_text("a * a / sqrt(a)"), 1.5);
  EXPECT_EQ(degree_of_text("a + 1"), std::nullopt);
}

TEST(Degree, IsLostWhereScalingMovesAnIndex) {
  EXPECT_EQ(degree_of_text("gather(a, where(a > 0, 1, 0), 0)"), 1);
  EXPECT_EQ(degree_of_text("gather(a, where(a > 1, 1, 0), 0)"), std::nullopt);
  EXPECT_EQ(degree_of_text("scatter_add(a, where(a > 1, 1, 0), a, 0)"), std::nullopt);
}

}  // namespace
}  // namespace ulpfuzz
