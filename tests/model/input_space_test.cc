#include "engine/model/input_space.h"

#include <gtest/gtest.h>

#include "core/base/error.h"
#include "engine/model/image_transforms.h"
#include "engine/model/input_mutator.h"
#include "engine/model/model_finding.h"

namespace ulpfuzz::model {
namespace {

InputSpace space_for(const std::string& arguments, std::vector<DeclaredRange> ranges,
                     const std::vector<std::string>& sizes = {}, std::vector<std::string> images = {}) {
  Random random(1);
  return {parse_argument_list(arguments, sizes), std::move(ranges), std::move(images), random};
}

TEST(ModelInputs, StayInTheirRangesUnderEveryMutation) {
  const InputSpace space =
      space_for("a: float[B,5,5], b: float64[], ids: int32[B,3] < 7, far: float32[2]",
                {{{}, 0.1, 0.7}, {"ids", 2, 100}, {"far", -HUGE_VAL, HUGE_VAL}}, {}, {"a"});
  const std::vector<std::pair<Extended, Extended>> ends = {{0.1, 0.7}, {0.1, 0.7}, {2, 6}, {-3.5e38, 3.5e38}};
  Random random(1);
  InputMutator mutator(random);
  mutator.learn(1e9);
  for (int i = 0; i < 3000; ++i) {
    Input input = mutator.draw(space.forms()[i % space.forms().size()]);
    mutator.mutate(input);
    const Program program = operands_of(input);
    for (std::size_t slot = 0; slot < ends.size(); ++slot) {
      const Tensor& tensor = *program.operands[slot].tensor;
      for (std::int64_t flat = 0; flat < tensor.count(); ++flat) {
        ASSERT_GE(tensor.at(flat).re, ends[slot].first);
        ASSERT_LE(tensor.at(flat).re, ends[slot].second);
      }
    }
  }
}

TEST(ModelInputs, TakeBothEndsOfADeclaredSize) {
  std::set<std::int64_t> tried;
  const InputSpace space = space_for("x: float32[N]", {}, {"N=8:64:8"});
  for (const Form& form : space.forms()) tried.insert(form.sizes.at("N"));
  EXPECT_EQ(*tried.begin(), 8);
  EXPECT_EQ(*tried.rbegin(), 64);
  for (const std::int64_t size : tried) EXPECT_EQ(size % 8, 0);
}

TEST(ModelInputs, RefuseAnExampleOutsideTheSpace) {
  InputSpace space = space_for("x: float32[B,2]", {{{}, 0, 1}});
  EXPECT_THROW(space.add_example(std::vector{filled(DType::kFloat32, {3, 2}, {2})}), UserError);
  EXPECT_THROW(space.add_example(std::vector{filled(DType::kFloat32, {3, 3}, {1})}), UserError);
  space.add_example(std::vector{filled(DType::kFloat32, {40, 2}, {1})});
  EXPECT_EQ(space.examples().at(0).form->sizes.at("B"), 40);
}

TEST(ModelInputs, GiveEveryChannelOfAPictureTheSameTransform) {
  const InputSpace space = space_for("x: uint8[2,8,8]", {}, {}, {"x"});
  Random random(1);
  int changed = 0;
  int alike = 0;
  for (int i = 0; i < 100; ++i) {
    Values values = uniform_input(space.forms().front(), random).values.front();
    std::copy_n(values.begin(), 64, values.begin() + 64);
    const Values before = values;
    transform_picture(space.forms().front().slots.front(), values, random);
    changed += values != before ? 1 : 0;
    alike += std::equal(values.begin(), values.begin() + 64, values.begin() + 64) ? 1 : 0;
  }
  EXPECT_GT(changed, 90);
  // Only noise differs between channels.
  EXPECT_GT(alike, 75);
}

TEST(ModelInputs, ShrinkToZerosAndFewDigits) {
  const InputSpace space = space_for("x: float32[8], y: float32[8]", {});
  Random random(1);
  Input input = uniform_input(space.forms().front(), random);
  input.values[0][5] = 7.123;
  const Input simple = simplified(input, 48, [](const Input& each) { return each.values[0][5] > 6.5; });
  EXPECT_EQ(simple.values, (std::vector<Values>{{0, 0, 0, 0, 0, 7, 0, 0}, Values(8, 0)}));
}

}  // namespace
}  // namespace ulpfuzz::model
