#include "engine/store/saved_case.h"

#include <gtest/gtest.h>

#include "tests/base/refusal.h"
#include "tests/base/scratch_file.h"
#include "tests/generate/shipped_cases.h"
#include "tests/spec/expression.h"

namespace ulpfuzz {
namespace {

TestCase loaded(const std::string& json) {
  return load_case(ScratchFile("case.json", json).path(), shipped_catalog());
}

TestCase small_chain() {
  return softmax_of_product(tensor_of(DType::kFloat32, {2, 2}, {{1}, {2}, {kNan}, {-0.0L}}),
                            vector_of(DType::kFloat32, {3, 3}));
}

std::string edited(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

TEST(SavedCase, EveryBindingsCasesLoadAsTheyWereSaved) {
  for (const Binding& binding : shipped_catalog().bindings()) {
    for (const TestCase& test : tests_of(binding, 2, 128)) {
      const std::string json = case_json(test);
      const TestCase again = loaded(json);
      ASSERT_TRUE(is_same_call(test, again));
      ASSERT_EQ(case_json(again), json);
    }
  }
}

TEST(SavedCase, ALinkSurvives) { EXPECT_TRUE(is_same_call(small_chain(), loaded(case_json(small_chain())))); }

TEST(SavedCase, ALongConstantTensorIsStoredOnce) {
  const auto ones = std::make_shared<const Tensor>(filled(DType::kFloat32, {1000, 1000}, {1}));
  const TestCase test = softmax_of_product(ones, vector_of(DType::kFloat32, {3}));
  EXPECT_LT(case_json(test).size(), 2000U);
  EXPECT_TRUE(is_same_call(test, loaded(case_json(test))));
}

TEST(SavedCase, ATensorThatRepeatsIsStoredAsOnePeriod) {
  Tensor start = filled(DType::kFloat32, {kLongPeriod}, {});
  for (std::int64_t i = 0; i < kLongPeriod; ++i) start.set(i, {static_cast<Extended>(i)});
  for (const std::int64_t period : {kShortPeriod, kLongPeriod}) {
    const TestCase test =
        softmax_of_product(std::make_shared<const Tensor>(repeated(start, period, {1000, 1000})),
                           vector_of(DType::kFloat32, {3}));
    EXPECT_LT(std::ssize(case_json(test)), 8 * period + 2000);
    EXPECT_TRUE(is_same_call(test, loaded(case_json(test))));
  }
}

TEST(SavedCase, AnEmptyTensorMayHaveAnAxisPastTheLimitOnElements) {
  const auto empty = std::make_shared<const Tensor>(Tensor{DType::kFloat32, {0, 2 * kMostElements, 1}});
  const TestCase test = softmax_of_product(empty, vector_of(DType::kFloat32, {3}));
  EXPECT_TRUE(is_same_call(test, loaded(case_json(test))));
}

TEST(SavedCase, DamageIsRefusedWithTheFileAndTheCause) {
  const std::string good = case_json(small_chain());
  const std::vector<std::pair<std::string, std::string>> damaged = {
      {"", "is not a saved case"},
      {"[]", "is not a saved case"},
      {good.substr(0, good.size() / 2), "is not a saved case"},
      {std::string(100'000, '['), "nests too deeply"},
      {edited(good, R"("format": 5)", R"("format": 99)"), "upgrade it"},
      {edited(good, "torch.mul", "torch.gone"), "no description binds torch.gone"},
      {edited(good, "float32", "float3"), "'float3' is no dtype"},
      {edited(good, "function", "Function"), "'Function' is no form of call"},
      {edited(good, "transposed", "twisted"), "'twisted' is no layout"},
      {edited(good, "0000803f", "0000803g"), "not hexadecimal"},
      {edited(good, "0000803f", ""), "do not fill its shape"},
      {edited(good, R"("shape": [)", R"("shape": [4000000, 4000000,)"), "past the limit"},
      {edited(good, R"("shape": [)", R"("shape": [-1,)"), "past the limit"},
      {edited(good, R"("name": "x")", R"("name": "x = 1; y")"), "no plain name"},
      {edited(good, R"("input": 1)", R"("input": 2)"), "names no tensor"},
      {edited(good, R"("step": 0)", R"("step": 1)"), "is not a saved case"},
      {edited(good, R"("output": 0)", R"("output": -1)"), "is not a saved case"},
      {edited(good, R"("axis": -1)", R"("axis": 5)"), "axis 5 does not exist"},
  };
  for (const auto& each : damaged)
    EXPECT_TRUE(is_refused([&] { loaded(each.first); }, {"case.json", each.second}));
}

}  // namespace
}  // namespace ulpfuzz
