#include "engine/learn/candidate.h"

#include <gtest/gtest.h>

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

TEST(Candidate, OnlyASquareMatrixIsDescribedAsDefinite) {
  const auto is_definite = [](int columns) {
    const Value zero{std::int64_t{0}};
    const CandidateTensor matrix{.shape = {{zero, 0}, {zero, columns}},
                                 .values = CandidateTensor::Values::kDefinite};
    const Variable size{{{std::int64_t{3}}}, Range{1, 8}};
    const Candidate candidate{
        .api = "torch.anything", .arguments = {{.tensor = matrix}}, .variables = {size, size}};
    return description_of(candidate, "anything", shipped_catalog().dialect()).find("hermitian") !=
           std::string::npos;
  };
  EXPECT_TRUE(is_definite(0));
  EXPECT_FALSE(is_definite(1));
}

}  // namespace
}  // namespace ulpfuzz
