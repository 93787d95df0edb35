// Elements that are computed one by one are those of the whole array.
#include <gtest/gtest.h>

#include "oracles/reference_values.h"
#include "oracles/sample_places.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

// A constant axis is summed in one step by the one and term by term by the other.
bool is_nearly(Extended a, Extended b, Extended slack) {
  return identical({a}, {b}) || a == b || std::fabs(a - b) <= slack;
}

void expect_samples_are_whole(const TestCase& test, int& compared) {
  const std::vector<SharedTensor> inputs = test.drawn.tensors();
  const Profile profile;
  for (const Output& output : test.formula.outputs) {
    ReferenceValues reference(test, Precision::kExtended);
    const Array<Extended>* whole = reference.of(output.reference, profile);
    const std::int64_t count = element_count(output.shape);
    if (whole == nullptr || count == 0) continue;
    const std::vector<std::int64_t> places = {count - 1, 0, count / 2, count / 3};
    for (const std::int64_t place : places) {
      Budget budget;
      const Index index = unflatten(place, output.shape);
      const auto element = evaluate_at({test.formula.graph, inputs, nullptr, profile, budget},
                                       output.reference, index, Precision::kExtended);
      ASSERT_TRUE(element) << test_text(test);
      ++compared;
      const Bounded<Extended>& wanted = whole->at(index);
      const Bounded<Extended>& got = *element;
      if ((wanted.flags & kUnspecified) != 0 || !std::isfinite(wanted.error.hard)) continue;
      const Extended slack = wanted.error.hard / 100;
      ASSERT_TRUE(is_nearly(got.re, wanted.re, slack) && is_nearly(got.im, wanted.im, slack) &&
                  is_nearly(got.error.hard, wanted.error.hard, slack))
          << test_text(test) << " at " << place << ": " << got.re << " within " << got.error.hard << ", not "
          << wanted.re << " within " << wanted.error.hard;
    }
  }
}

TEST(Crop, GivesTheElementsOfEveryShippedFormulaAndOfItsDerivative) {
  const Generator generator{shipped_catalog(), 64};
  int compared = 0;
  for (const Binding* binding : first_bindings()) {
    for (const TestCase& test : tests_of(*binding, 3, 64)) expect_samples_are_whole(test, compared);
    Random random(1);
    if (const auto test = draw_case(generator, *binding, Length::kShort, random, Plan::kDerivative))
      expect_samples_are_whole(*test, compared);
  }
  EXPECT_GT(compared, 6000);
}

TEST(SamplePlaces, StartsWhereTwoResultsDifferAndRepeatsNoPlace) {
  const Tensor before = filled(DType::kFloat32, {1'000'000}, {1});
  Tensor after = before;
  after.set(654'321, {1.001});
  const std::vector<std::int64_t> places = sample_places(before.count(), {&before, &after});
  EXPECT_EQ(places.front(), 654'321);
  EXPECT_EQ(std::set(places.begin(), places.end()).size(), places.size());
  EXPECT_EQ(sample_places(100, {}).size(), 100U);
}

}  // namespace
}  // namespace ulpfuzz
