#include "engine/feedback/leads.h"

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

class FollowingLeads : public testing::Test {
 protected:
  static Generator generator() { return {.catalog = shipped_catalog(), .plan_weights = {1, 1}}; }

  static std::vector<const Binding*> all_bindings() {
    std::vector<const Binding*> all;
    for (const Binding& each : shipped_catalog().bindings()) all.push_back(&each);
    return all;
  }

  // The simplest case of the binding that has these choices.
  static std::shared_ptr<const TestCase> simplest(const Binding& binding, DType dtype,
                                                  const std::map<std::string, std::int64_t>& values) {
    Choices choices;
    choices.values["t"] = {static_cast<std::int64_t>(dtype)};
    for (const auto& [name, value] : values) choices.values[name] = {value};
    return std::make_shared<const TestCase>(replay_case(generator(), binding, choices).value());
  }

  std::vector<TestCase> drain(Leads::Kind kind, std::size_t most = 300) {
    std::vector<TestCase> tests;
    while (tests.size() < most) {
      std::optional<Leads::Try> tried = leads_.draw(kind, random_);
      if (!tried) break;
      tests.push_back(std::move(tried->test));
    }
    return tests;
  }

  Leads leads_{generator(), all_bindings()};
  Random random_{1};
};

TEST_F(FollowingLeads, NewCodeKeepsItsStructureUnderOtherValuesLayoutsAndDerivatives) {
  const auto test =
      simplest(shipped_binding("torch.sin"), DType::kFloat64, {{"s.rank", 2}, {"s[0]", 5}, {"s[1]", 9}});
  leads_.add_case(*test, false);
  EXPECT_TRUE(drain(Leads::Kind::kHostile).empty());
  leads_.add_case(*test, true);
  const std::vector<TestCase> variants = drain(Leads::Kind::kHostile);
  const auto some = [&](auto has) { return std::ranges::any_of(variants, has, &TestCase::drawn); };
  EXPECT_TRUE(some([](const Case& each) { return !each.derivatives.empty(); }));
  EXPECT_TRUE(some(
      [](const Case& each) { return each.inputs.front().layout.form != LayoutChoice::Form::kContiguous; }));
  EXPECT_FALSE(some([&](const Case& each) {
    const Tensor& x = *each.inputs.front().tensor;
    return x.shape != Shape{5, 9} || x.dtype != DType::kFloat64 || x == *test->drawn.inputs.front().tensor;
  }));
}

TEST_F(FollowingLeads, ATriggerGoesToSiblingsToSharersAndThenToAllOps) {
  const Op* sharer = shipped_binding("torch.sin").op;
  leads_.add_finding(simplest(shipped_binding("torch.tril", CallVariant::kOut), DType::kFloat32,
                              {{"out.layout", static_cast<int>(LayoutChoice::Form::kStrided)}}),
                     {sharer});
  const auto ops_of = [&](Leads::Kind kind) {
    std::set<const Op*> ops;
    for (const TestCase& each : drain(kind)) {
      EXPECT_EQ(each.binding().form, CallVariant::kOut);
      EXPECT_NE(each.drawn.out_layout.form, LayoutChoice::Form::kContiguous);
      ops.insert(&each.op());
    }
    return ops;
  };
  const std::set<const Op*> siblings = ops_of(Leads::Kind::kSibling);
  EXPECT_TRUE(siblings.contains(shipped_binding("torch.triu").op));
  EXPECT_TRUE(siblings.contains(sharer));
  EXPECT_FALSE(siblings.contains(shipped_binding("torch.cos").op));
  EXPECT_GT(ops_of(Leads::Kind::kTrigger).size(), 100U);
}

TEST_F(FollowingLeads, AFindingThatNeedsNothingIsNotTriedOnAllOps) {
  leads_.add_finding(simplest(shipped_binding("torch.sin"), DType::kFloat32, {}), {});
  EXPECT_TRUE(drain(Leads::Kind::kTrigger).empty());
}

TEST_F(FollowingLeads, AnOverflowOfAHalfTypeIsTriedOnManyModerateValues) {
  leads_.add_overflow(*simplest(shipped_binding("torch.nanmean"), DType::kFloat16, {{"s.rank", 1}}));
  const std::vector<TestCase> tests = drain(Leads::Kind::kSibling);
  ASSERT_FALSE(tests.empty());
  for (const TestCase& each : tests) {
    EXPECT_GT(each.drawn.elements(), 8192);
    EXPECT_EQ(each.drawn.dtype(), DType::kFloat16);
    EXPECT_TRUE(is_finite(each.drawn.inputs.front().tensor->at(0)));
  }
}

TEST_F(FollowingLeads, ACostlyCaseUsesUpItsLead) {
  leads_.add_case(*simplest(shipped_binding("torch.sin"), DType::kFloat32, {}), true);
  leads_.charge(*leads_.draw(Leads::Kind::kHostile, random_).value().lead, 1'000'000);
  EXPECT_TRUE(drain(Leads::Kind::kHostile).empty());
}

TEST_F(FollowingLeads, OneThresholdIsCrossedOnceHoweverOftenItIsCompared) {
  const auto test = simplest(shipped_binding("torch.sin"), DType::kFloat32, {{"s.rank", 1}, {"s[0]", 7}});
  leads_.add_comparisons(*test, {{1, 7, 500}, {2, 7, 500}});
  leads_.add_comparisons(*test, {{3, 500, 7}});
  EXPECT_EQ(drain(Leads::Kind::kThreshold).size(), 2U);
}

}  // namespace
}  // namespace ulpfuzz
