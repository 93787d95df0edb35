// Properties of drawing, over every shipped op and binding.
#include <gtest/gtest.h>

#include <cmath>
#include <set>
#include <utility>

#include "engine/generate/relations.h"
#include "tests/generate/shipped_cases.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

testing::AssertionResult is_within(const TestCase& test, std::int64_t max_elements) {
  if (test.drawn.elements() > max_elements)
    return testing::AssertionFailure() << "too large: " << test_text(test);
  for (const Operand& operand : test.program.operands) {
    const Tensor& tensor = *operand.tensor;
    std::vector<std::int64_t> owners(storage_count(tensor.shape, operand.layout), -1);
    std::int64_t flat = 0;
    bool is_sound = tensor.count() == element_count(tensor.shape);
    // Elements that share a place must be equal, and none may be written.
    walk(tensor.shape, operand.layout.strides, operand.layout.offset, [&](std::int64_t place) {
      const std::int64_t owner = std::exchange(owners.at(place), flat);
      if (owner >= 0 && (operand.is_written || !identical(tensor.at(owner), tensor.at(flat))))
        is_sound = false;
      ++flat;
    });
    if (!is_sound) return testing::AssertionFailure() << operand.name << " is unsound: " << test_text(test);
  }
  return testing::AssertionSuccess();
}

TEST(Generator, EveryOpHasABinding) {
  std::set<std::string> unbound;
  for (const Op& op : shipped_catalog().ops()) unbound.insert(op.name);
  for (const char* library : {"torch", "jax", "tensorflow", "numpy", "scipy", "onnxruntime"}) {
    const Catalog catalog(kConfigs, library);
    for (const Binding& binding : catalog.bindings()) unbound.erase(binding.op->name);
  }
  EXPECT_EQ(unbound, std::set<std::string>{});
}

TEST(Generator, ShortCasesOfEveryBindingKeepToTheirLimits) {
  for (const Binding& binding : shipped_catalog().bindings()) {
    for (const TestCase& test : tests_of(binding, 3)) ASSERT_TRUE(is_within(test, kLongestShort));
    for (const TestCase& test : tests_of(binding, 2, 100)) ASSERT_TRUE(is_within(test, 100));
  }
}

TEST(Generator, LongCasesOfEveryOpKeepToTheirLimits) {
  constexpr std::int64_t kLimit = 5000;
  std::int64_t longest = 0;
  for (const Binding* binding : first_bindings()) {
    for (const TestCase& test : tests_of(*binding, 4, kLimit, Length::kLong)) {
      ASSERT_TRUE(is_within(test, kLimit));
      longest = std::max(longest, test.drawn.elements());
    }
  }
  EXPECT_EQ(longest, kLimit);
}

TEST(Generator, OneSeedGivesTheSameBytes) {
  for (const Binding* binding : first_bindings()) {
    const std::vector<TestCase> first = tests_of(*binding, 4);
    const std::vector<TestCase> second = tests_of(*binding, 4);
    for (std::size_t i = 0; i < first.size(); ++i) ASSERT_TRUE(is_same_call(first[i], second[i]));
    ASSERT_FALSE(is_same_call(first[0], first[1]) && is_same_call(first[0], first[2])) << binding->api;
  }
}

// The first outputs of SplitMix64's reference implementation.
TEST(Generator, RandomBitsAreThoseOfSplitMix64) {
  Random random(0);
  EXPECT_EQ(random.next(), 0xe220a8397b1dcdafU);
  EXPECT_EQ(random.next(), 0x6e789e6aa1b965f4U);
}

TEST(Generator, RecordedChoicesGiveTheSameCase) {
  const Generator generator{shipped_catalog()};
  for (const Binding* binding : first_bindings()) {
    for (const TestCase& test : tests_of(*binding, 20, 256)) {
      const std::optional<TestCase> again = replay_case(generator, *binding, test.drawn.choices);
      if (!again) FAIL() << test_text(test);
      EXPECT_TRUE(is_same_call(test, *again));
    }
  }
}

// Shrinking and mutation rely on this: they edit choices and never repair a case.
TEST(Generator, AnyEditOfAChoiceGivesAValidCaseOrNone) {
  const Generator generator{shipped_catalog(), kLongestShort};
  Random random(1);
  for (const Binding* binding : first_bindings()) {
    int valid = 0;
    for (const TestCase& test : tests_of(*binding, 2, 128)) {
      for (const auto& [name, choice] : test.drawn.choices.values) {
        Choices edited = test.drawn.choices;
        edited.values[name].value = random.between(-1, 12);
        const std::optional<TestCase> again = replay_case(generator, *binding, edited);
        if (!again) continue;
        ASSERT_TRUE(is_within(*again, kLongestShort)) << name;
        ++valid;
      }
    }
    EXPECT_GT(valid, 0) << binding->api;
  }
}

// One mistake in a description ends a campaign, and these draws are too rare for the tests above.
TEST(Generator, NumbersAtTheirLimitsAndLawsOnEveryShapeAreNoMistake) {
  const Generator generator{shipped_catalog(), 12};
  Random random(1);
  for (const char* api : {"torch.full", "torch.Tensor.new_full", "torch.mean", "torch.cumsum"}) {
    const Binding& binding = shipped_binding(api);
    for (int i = 0; i < 5000; ++i) {
      const std::optional<TestCase> test = draw_case(generator, binding, Length::kShort, random);
      if (!test) continue;
      Choices choices = test->drawn.choices;
      choices.values[kRelationChoice].value = static_cast<std::int64_t>(Relation::kLaw);
      ASSERT_NO_THROW(std::ignore = replay_case(generator, binding, choices)) << test_text(*test);
    }
  }
}

TEST(Generator, OnlyTheRequestedDTypesAreDrawn) {
  const Generator generator{shipped_catalog(), kMostElements, {DType::kBFloat16, DType::kInt8}};
  Random random(1);
  std::set<DType> drawn;
  for (int i = 0; i < 100; ++i) {
    if (const auto test = draw_case(generator, shipped_binding("torch.add"), Length::kShort, random))
      for (const Input& input : test->drawn.inputs) drawn.insert(input.tensor->dtype);
  }
  EXPECT_EQ(drawn, (std::set{DType::kBFloat16, DType::kInt8}));
  EXPECT_FALSE(draw_case(generator, shipped_binding("torch.linalg.det"), Length::kShort, random));
}

TEST(Generator, DrawsReachHostileLayoutsShapesAndValues) {
  std::set<LayoutChoice::Form> forms;
  std::set<int> classes;
  std::set<std::int64_t> counts;
  for (const TestCase& test : tests_of(shipped_binding("torch.exp"), 1000)) {
    const Input& x = test.drawn.inputs.front();
    forms.insert(x.layout.form);
    counts.insert(x.tensor->count());
    for (std::int64_t i = 0; x.tensor->dtype == DType::kFloat32 && i < x.tensor->count(); ++i)
      classes.insert(std::fpclassify(static_cast<float>(x.tensor->at(i).re)));
  }
  EXPECT_EQ(forms.size(), static_cast<std::size_t>(LayoutChoice::Form::kExpanded) + 1);
  EXPECT_EQ(classes, (std::set<int>{FP_NAN, FP_INFINITE, FP_ZERO, FP_SUBNORMAL, FP_NORMAL}));
  for (const std::int64_t count : {0, 1, 15, 16, 17}) EXPECT_TRUE(counts.contains(count)) << count;
}

}  // namespace
}  // namespace ulpfuzz
