#include "engine/learn/sketch.h"

#include <gtest/gtest.h>

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

TEST(Sketch, OnlyASquareMatrixIsDescribedAsDefinite) {
  const auto is_definite = [](int columns) {
    const Value zero{std::int64_t{0}};
    const SketchTensor matrix{.shape = {{zero, 0}, {zero, columns}},
                              .values = SketchTensor::Values::kDefinite};
    const Variable size{{{std::int64_t{3}}}, Range{1, 8}};
    const Sketch sketch{
        .api = "torch.anything", .arguments = {{.tensor = matrix}}, .variables = {size, size}};
    return description_of(sketch, "anything", shipped_catalog().dialect()).find("hermitian") !=
           std::string::npos;
  };
  EXPECT_TRUE(is_definite(0));
  EXPECT_FALSE(is_definite(1));
}

}  // namespace
}  // namespace ulpfuzz
