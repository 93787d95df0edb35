#include <gtest/gtest.h>

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

TEST(RealSizes, AProductIsDrawnWithEverySizeLargeOnVariedValuesInSeveralLayouts) {
  constexpr std::int64_t kLimit = 1 << 19;
  const Generator generator{shipped_catalog(), kLimit, {DType::kFloat32}};
  const Binding& binding = shipped_binding("torch.mm");
  Random random(1);
  int large = 0;
  int strided = 0;
  for (int draw = 0; draw < 6000; ++draw) {
    const std::optional<TestCase> test = draw_case(generator, binding, Length::kLong, random);
    if (!test) continue;
    ASSERT_LE(test->drawn.elements(), kLimit);
    const Input& a = test->drawn.inputs[0];
    const Input& b = test->drawn.inputs[1];
    if (std::min({a.tensor->shape[0], a.tensor->shape[1], b.tensor->shape[1]}) < 128 || is_uniform(*a.tensor))
      continue;
    ++large;
    strided += a.layout.form != LayoutChoice::Form::kContiguous ? 1 : 0;
  }
  EXPECT_GE(large, 10);
  EXPECT_GE(strided, 2);
}

}  // namespace
}  // namespace ulpfuzz
