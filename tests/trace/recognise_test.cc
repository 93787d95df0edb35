// Bindings read backwards.
#include <gtest/gtest.h>

#include "engine/trace/nearby.h"
#include "engine/trace/tensor_values.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

RecordedCall recorded_as(const TestCase& test) {
  RecordedCall call{{{test.binding().api, test.program.steps.back()}}};
  for (const Operand& each : test.program.operands)
    call.tensors.push_back({each.tensor->dtype, each.tensor->shape, each.layout, false, 0});
  for (const Output& each : test.formula.outputs)
    call.outputs.push_back({each.dtype, each.shape, contiguous_layout(each.shape)});
  call.steps.front().results = call.outputs;
  call.is_random = test.op().is_random();
  return call;
}

TEST(Recognise, MostDrawnCallsAreReadBackAsDrawable) {
  int calls = 0;
  int recognised = 0;
  int drawable = 0;
  std::string missed;
  for (const Binding* binding : first_bindings()) {
    Recording recording;
    recording.apis[binding->api];
    Recogniser recogniser(recording, shipped_catalog());
    const TestCase test = tests_of(*binding, 1, 64).front();
    // A script's call is matched only with a binding that is one call.
    if (test.program.steps.size() > 1) continue;
    const AsMade made = recogniser.recognise(recorded_as(test), test.drawn.tensors());
    ++calls;
    recognised += made.matches.empty() ? 0 : 1;
    drawable += made.is_drawable() ? 1 : 0;
    if (!made.is_drawable()) missed += binding->op->name + (made.matches.empty() ? "! " : " ");
  }
  EXPECT_GE(recognised, calls * 97 / 100) << missed;
  EXPECT_GE(drawable, calls * 88 / 100) << missed;
}

TEST(Recognise, AnOptionThatNoOpDrawsIsNotDrawable) {
  TestCase test = tests_of(shipped_binding("torch.linalg.vector_norm"), 1).front();
  test.program.steps.front().arguments[1] = {std::int64_t{0}};
  Recording recording;
  recording.apis["torch.linalg.vector_norm"];
  const AsMade made =
      Recogniser(recording, shipped_catalog()).recognise(recorded_as(test), test.drawn.tensors());
  ASSERT_EQ(made.matches.size(), 1U);
  EXPECT_EQ(made.matches.front().nearness, Nearness::kOtherSizes);
}

TEST(StandIns, KeepTheRangeTheMarkersAndWhatTheLayoutShares) {
  const RecordedTensor labels{DType::kInt64, {3, 500}, {{0, 1}}, false, {}, {0, 8, 0, 0, {{-100, 0.2}}}};
  const Tensor tensor = stand_in(labels, 1);
  std::set<Extended> seen;
  for (std::int64_t i = 0; i < 500; ++i) {
    seen.insert(tensor.at(i).re);
    ASSERT_EQ(tensor.at(i).re, tensor.at(1000 + i).re);
  }
  EXPECT_EQ(seen, (std::set<Extended>{-100, 0, 1, 2, 3, 4, 5, 6, 7, 8}));
  const Tensor windows = stand_in({DType::kFloat32, {4, 3}, {{1, 1}}}, 1);
  EXPECT_EQ(windows.at(1).re, windows.at(3).re);
  EXPECT_NE(windows.at(0).re, windows.at(1).re);
}

}  // namespace
}  // namespace ulpfuzz
