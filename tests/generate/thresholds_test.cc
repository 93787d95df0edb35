#include "engine/generate/thresholds.h"

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

// A float32 case of the API with this shape. Its description must call the shape `s`.
TestCase case_of_shape(const std::string& api, const Shape& shape) {
  Choices choices;
  choices.values["t"] = {static_cast<std::int64_t>(DType::kFloat32)};
  choices.values["s.rank"] = {std::ssize(shape)};
  for (std::size_t i = 0; i < shape.size(); ++i) choices.values["s[" + std::to_string(i) + "]"] = {shape[i]};
  return replay_case({shipped_catalog()}, shipped_binding(api), choices).value();
}

std::set<std::vector<std::int64_t>> shapes_across(const Shape& shape, double left, double right) {
  const TestCase test = case_of_shape("torch.sin", shape);
  std::set<std::vector<std::int64_t>> shapes;
  Random random(1);
  for (const Crossing& each : crossings_of(test.drawn, {0, left, right})) {
    const TestCase other =
        replay_case({shipped_catalog()}, test.binding(), crossed(structure_of(test.drawn), each), &random)
            .value();
    const Shape& made = other.drawn.inputs.front().tensor->shape;
    shapes.emplace(made.begin(), made.end());
  }
  return shapes;
}

using Shapes = std::set<std::vector<std::int64_t>>;

TEST(Thresholds, ASizeGoesToTheOtherOperandAndPastIt) {
  const Shapes expected = {{3, 4099}, {3, 4100}};
  EXPECT_EQ(shapes_across({3, 7}, 7, 4099), expected);
  EXPECT_EQ(shapes_across({3, 7}, 4099, 7), expected);
}

TEST(Thresholds, ASizeAboveTheThresholdGoesBelowIt) {
  EXPECT_EQ(shapes_across({300}, 300, 100), (Shapes{{100}, {99}}));
}

TEST(Thresholds, AProductIsMetExactlyAndPassed) {
  EXPECT_EQ(shapes_across({3, 7}, 21, 83 * 101), (Shapes{{83, 101}, {3, 2795}}));
}

TEST(Thresholds, AStrideIsAProductOfTheLaterSizes) {
  EXPECT_TRUE(shapes_across({2, 3, 7}, 21, 3000).contains({2, 3, 1000}));
}

TEST(Thresholds, ACountOfBytesIsACountOfElements) {
  EXPECT_EQ(shapes_across({7}, 28, 4096), (Shapes{{1024}, {1025}}));
}

TEST(Thresholds, ARangeOfSizesOrOfBytesIsEnteredAtItsStart) {
  EXPECT_TRUE(shapes_across({7}, 7 - 9001, 3).contains({9001}));
  EXPECT_TRUE(shapes_across({7}, 4 * 7 - 600'001, 399).contains({150'001}));
}

TEST(Thresholds, ARangeOfProductsIsEnteredWithAllItsFactors) {
  EXPECT_TRUE(shapes_across({2, 3, 7}, 42 - 90'000, 199).contains({2, 3, 15'000}));
}

TEST(Thresholds, ASizeThatMetAnEarlierThresholdIsKept) {
  EXPECT_TRUE(shapes_across({197, 3}, 3, 384).contains({197, 384}));
}

TEST(Thresholds, AnOperandThatIsNoChoiceGivesNothing) {
  EXPECT_EQ(shapes_across({3, 7}, 11, 4099), Shapes{});
  EXPECT_EQ(shapes_across({3, 7}, 7, 64), Shapes{});
  EXPECT_EQ(shapes_across({3, 7}, 7, 1e9), Shapes{});
}

TEST(Thresholds, AScalarMatchesAfterARoundingToFloat) {
  Case drawn = case_of_shape("torch.sin", {3}).drawn;
  drawn.choices.data["alpha"] = std::make_shared<const Tensor>(filled(DType::kFloat64, {}, {0.1}));
  const std::vector<Crossing> found = crossings_of(drawn, {0, 0.1F, 20, true});
  ASSERT_EQ(found.size(), 2U);
  EXPECT_EQ(crossed(structure_of(drawn), found[0]).data.at("alpha")->at(0).re, 20);
  EXPECT_GT(static_cast<float>(found[1].scalars.at("alpha")), 20);
}

}  // namespace
}  // namespace ulpfuzz
