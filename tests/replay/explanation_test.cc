#include "engine/replay/explanation.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

// A step whose values have a norm of 1, so that its errors are relative ones.
ExplainedStep step(const std::string& module, std::vector<std::size_t> inputs, double own, double inherited) {
  return {.module = module,
          .dtype = "float16",
          .inputs = std::move(inputs),
          .norm = 1,
          .wide_norm = 1,
          .own = own,
          .inherited = inherited,
          .total = own + inherited,
          .fill = 0.25};
}

ExplainedStep with_nan(ExplainedStep made, std::vector<StepInput> inputs) {
  made.has_nan = true;
  made.described_inputs = std::move(inputs);
  return made;
}

TEST(Explanation, ErrorIsAddedWhereItStartsAndNotWhereItGrows) {
  const std::vector steps = {step("cast", {}, 1e-3, 0), step("difference", {0}, 1e-6, 0.5)};
  const std::vector<PlaceErrors> places = explain_steps(steps).places;
  EXPECT_NEAR(places.at(0).added, 0.5, 1e-9);
  EXPECT_EQ(places.at(1).added, 1e-6);
  EXPECT_EQ(places.at(1).inherited, 0.5);
  EXPECT_EQ(places.at(1).headroom, 2);
}

TEST(Explanation, NanIsTracedBackToTheStepThatMadeIt) {
  const std::vector steps = {step("linear", {}, 0, 0),
                             with_nan(step("root", {0}, 0, 0), {{.text = "x", .step = 0}}),
                             with_nan(step("loss", {1}, 0, 0), {{.text = "y", .step = 1, .has_nan = true}})};
  const NonFiniteValue first = explain_steps(steps).first_nonfinite.value();
  EXPECT_EQ(first.at.place.module, "root");
  EXPECT_EQ(first.cause, "is given a value outside its domain");
}

TEST(Explanation, NanThatReachesNoResultIsNoFinding) {
  std::vector steps = {with_nan(step("root", {}, 0, 0), {}), step("where", {0}, 0, 0)};
  EXPECT_FALSE(explain_steps(steps).first_nonfinite.has_value());
  steps.front().is_read = true;
  EXPECT_TRUE(explain_steps(steps).first_nonfinite.has_value());
}

}  // namespace
}  // namespace ulpfuzz
