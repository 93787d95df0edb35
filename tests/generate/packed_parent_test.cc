#include "engine/generate/packed_parent.h"

#include <gtest/gtest.h>

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

std::string packed_with(Tensor tensor) {
  Parent parent;
  parent.choices.data["x"] = std::make_shared<const Tensor>(std::move(tensor));
  return packed(parent);
}

TEST(PackedParent, EveryBindingsCasesUnpackAsTheyWere) {
  for (const Binding& binding : shipped_catalog().bindings()) {
    for (const TestCase& test : tests_of(binding, 1, 128)) {
      const Parent parent = parent_of(test.drawn, {});
      const Parent again = unpacked_parent(packed(parent));
      ASSERT_EQ(again.choices.values, parent.choices.values);
      ASSERT_EQ(packed(again), packed(parent));
    }
  }
}

TEST(PackedParent, AnEmptyTensorMayHaveAnAxisPastTheLimitOnElements) {
  const Shape shape = {0, 1, 2 * kMostElements, 4};
  EXPECT_EQ(unpacked_parent(packed_with({DType::kComplex64, shape})).choices.data.at("x")->shape, shape);
}

TEST(PackedParent, DamageIsRefused) {
  const std::int64_t huge = std::int64_t{1} << 40;
  for (const Shape& shape : {Shape{0, -1}, Shape{0, huge, huge}, Shape{3}})
    EXPECT_THROW(unpacked_parent(packed_with({DType::kFloat32, shape})), SpecError);
  const std::string good = packed_with(filled(DType::kFloat32, {2}, {1}));
  for (std::size_t size = 0; size < good.size(); ++size)
    EXPECT_THROW(unpacked_parent(good.substr(0, size)), SpecError);
}

}  // namespace
}  // namespace ulpfuzz
