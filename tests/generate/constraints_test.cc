#include "engine/generate/constraints.h"

#include <gtest/gtest.h>

#include "core/cases/random.h"

namespace ulpfuzz {
namespace {

TEST(Constraints, AStoredValueMeetsThemAllAndIsLeftAlone) {
  const std::vector<Constraint> both = {{Constraint::Rule::kModerate},
                                        {Constraint::Rule::kBetween, -0.1, 0.3}};
  Random random(1);
  for (const DType dtype : {DType::kBFloat16, DType::kFloat16, DType::kFloat64}) {
    for (int i = 0; i < 5000; ++i) {
      const Number stored = convert(dtype, constrained({8 * random.unit() - 4}, dtype, both));
      ASSERT_TRUE(stored.re >= -0.1 && stored.re <= 0.3) << stored.re;
      ASSERT_TRUE(identical(constrained(stored, dtype, both), stored)) << stored.re;
    }
  }
}

}  // namespace
}  // namespace ulpfuzz
