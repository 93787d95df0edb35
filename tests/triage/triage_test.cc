// Triage and shrinking, on doubles of a library that have planted bugs in `torch.neg`.
#include "engine/triage/triage.h"

#include <gtest/gtest.h>

#include "engine/replay/lookalikes.h"
#include "engine/store/finding_json.h"
#include "engine/store/saved_case.h"
#include "engine/triage/duplicates.h"
#include "tests/generate/shipped_cases.h"
#include "tests/run/fake_target.h"

namespace ulpfuzz {
namespace {

using Bug = std::function<void(const Tensor& input, Tensor& result, int calls_before)>;

std::unique_ptr<FakeTarget> negation_with(const Bug& bug, const std::string& version = "2.0") {
  const auto run = [bug](const Program& program, int calls_before) -> Observation {
    const Tensor& input = *program.operands.front().tensor;
    Tensor result = input;
    for (std::int64_t i = 0; i < input.count(); ++i) result.set(i, {-input.at(i).re, -input.at(i).im});
    bug(input, result, calls_before);
    return Returned{{std::move(result)}};
  };
  return std::make_unique<FakeTarget>(run, version);
}

void is_sound(const Tensor& /*input*/, Tensor& /*result*/, int /*calls_before*/) {}

void spoils_tail_past_32(const Tensor& /*input*/, Tensor& result, int /*calls_before*/) {
  for (std::int64_t i = 32; i < result.count(); ++i) result.set(i, {7});
}

template <class... Targets>
Executor executor_of(Targets... targets) {
  std::vector<std::unique_ptr<Target>> all;
  (all.push_back(std::move(targets)), ...);
  return {std::move(all), library_policy()};
}

class TriageOfNegation : public testing::Test {
 protected:
  // Returns the failure of a drawn case that has this many elements at least.
  Failure failure_on(Executor& executor, std::int64_t elements = 64) {
    for (int draw = 0; draw < 1000; ++draw) {
      const TestCase test = draw_case(generator_, binding_, Length::kShort, random_).value();
      const Evaluation evaluation = executor.execute_one(test);
      if (test.drawn.elements() >= elements && evaluation.fails())
        return worst_failure(test, evaluation).value();
    }
    throw std::runtime_error("no case fails");
  }

  const Binding& binding_ = shipped_binding("torch.neg");
  Generator generator_{shipped_catalog(), kLongestShort, {DType::kFloat32, DType::kFloat64}};
  Random random_{1};
  Triage triage_{generator_, {&binding_}};
};

// Pretends that a call reaches one block for each element of its input.
class TargetWithBlocks : public FakeTarget {
 public:
  explicit TargetWithBlocks(const FakeTarget& plain) : FakeTarget(plain) {}

  std::vector<std::uint64_t> blocks_beyond(const std::vector<const Program*>& passing,
                                           const Program& failing) override {
    const auto length = [](const Program& each) { return each.operands.front().tensor->count(); };
    std::int64_t reached = 0;
    for (const Program* each : passing) reached = std::max(reached, length(*each));
    std::vector<std::uint64_t> blocks;
    while (reached < length(failing)) blocks.push_back(reached++);
    return blocks;
  }
};

TEST_F(TriageOfNegation, KeepsTheBlocksThatTheNearestPassingCaseLacks) {
  Executor executor = executor_of(std::make_unique<TargetWithBlocks>(*negation_with(spoils_tail_past_32)));
  triage_.triage(failure_on(executor), executor);
  const Finding finding = triage_.findings().at(0);
  EXPECT_EQ(finding.trace.blocks, std::vector<std::uint64_t>{32});
  EXPECT_TRUE(finding.facts.has_moderate_values);
}

TEST_F(TriageOfNegation, NotesABugThatNeedsLargeValues) {
  Executor executor =
      executor_of(negation_with([](const Tensor& input, Tensor& result, int /*calls_before*/) {
        for (std::int64_t i = 0; i < input.count(); ++i) {
          if (std::isfinite(input.at(i).re) && input.at(i).re > 100) result.set(i, {7});
        }
      }));
  triage_.triage(failure_on(executor, 1), executor);
  EXPECT_FALSE(triage_.findings().at(0).facts.has_moderate_values);
}

TEST_F(TriageOfNegation, ShrinksToOneElementPastTheBlockAndGivesAFixedId) {
  Executor executor = executor_of(negation_with(spoils_tail_past_32));
  // Users have stored ids, so this one must never change.
  EXPECT_EQ(triage_.triage(failure_on(executor), executor), "neg-181a47");
  const Finding finding = triage_.findings().at(0);
  EXPECT_EQ(finding.rank, Rank::kWrong);
  EXPECT_EQ(finding.saved->drawn.elements(), 33);
  EXPECT_EQ(finding.dtypes, (std::set{DType::kFloat32, DType::kFloat64}));
  EXPECT_EQ(key_of(finding.signature), "neg|reference|value|0");
}

TEST_F(TriageOfNegation, ASearchMakesOneFindingOfManyFailures) {
  Executor executor = executor_of(negation_with(spoils_tail_past_32));
  for (int i = 0; i < 30; ++i) {
    const Failure failure = failure_on(executor);
    triage_.consider(failure.test, failure.evaluation, executor, false, {});
  }
  EXPECT_EQ(triage_.findings().size(), 1U);
}

TEST_F(TriageOfNegation, ASavedCaseGetsTheIdOfASearchAndIsShownUnchanged) {
  Executor executor = executor_of(negation_with(spoils_tail_past_32));
  const Failure drawn = failure_on(executor, 256);
  const TestCase saved = parse_case(case_json(drawn.test), "saved", shipped_catalog());
  const Failure failure = worst_failure(saved, executor.execute_one(saved)).value();
  Triage of_saved(generator_, {&binding_});
  EXPECT_EQ(of_saved.triage(failure, executor, AsGiven{.lookalikes = lookalikes_of(saved, generator_)}),
            triage_.triage(drawn, executor));
  EXPECT_TRUE(of_saved.findings().at(0).conditions.contains("long"));
  EXPECT_EQ(of_saved.findings().at(0).saved->drawn.elements(), saved.drawn.elements());
}

TEST_F(TriageOfNegation, AFindingOfSeveralGivenCallsClaimsOnlyWhatHoldsOfAll) {
  Executor executor = executor_of(negation_with(spoils_tail_past_32));
  const Failure large = failure_on(executor, 256);
  triage_.triage(large, executor, AsGiven{.lookalikes = {large.test}});
  Failure small = failure_on(executor);
  while (small.test.drawn.elements() >= 200 || small.verdict.symptom != large.verdict.symptom)
    small = failure_on(executor);
  triage_.triage(small, executor, AsGiven{.lookalikes = {small.test}});
  ASSERT_EQ(triage_.findings().size(), 1U);
  EXPECT_FALSE(triage_.findings().front().conditions.contains("long"));
}

TEST_F(TriageOfNegation, OnlyANewerVersionThatFailsHasRegressed) {
  Executor newer_fails = executor_of(negation_with(is_sound, "1.0"), negation_with(spoils_tail_past_32));
  Executor older_fails = executor_of(negation_with(spoils_tail_past_32, "1.0"), negation_with(is_sound));
  triage_.triage(failure_on(newer_fails), newer_fails);
  triage_.triage(failure_on(older_fails), older_fails);
  const std::vector<Finding> findings = triage_.findings();
  ASSERT_EQ(findings.size(), 2U);
  EXPECT_EQ(findings[0].rank, Rank::kRegression);
  EXPECT_EQ(findings[1].rank, Rank::kWrong);
  EXPECT_EQ(findings[1].id, findings[0].id + "-2");
}

TEST_F(TriageOfNegation, AFailureThatNeedsAWarmProcessIsUnsettled) {
  Executor executor = executor_of(negation_with([](const Tensor& input, Tensor& result, int calls_before) {
    if (calls_before > 0) spoils_tail_past_32(input, result, 0);
  }));
  Failure failure = failure_on(executor);
  while (extremities_of(failure.test, failure.verdict, {}).most() != Extremity::kOrdinary)
    failure = failure_on(executor);
  EXPECT_EQ(triage_.triage(failure, executor), std::nullopt);
  EXPECT_EQ(triage_.unconfirmed(), 1);
  EXPECT_EQ(triage_.unsettled().size(), 1U);
}

TEST_F(TriageOfNegation, OnlyAFailureThatDependsOnTheHeapGetsAReproducerThatVariesIt) {
  const auto varies_heap = [&](std::unique_ptr<FakeTarget> target, Observation script_ending) {
    target->script_ending = std::move(script_ending);
    Executor executor = executor_of(std::move(target));
    Triage triage(generator_, {&binding_});
    triage.triage(failure_on(executor), executor);
    return triage.findings().at(0).reproducer.find("for _ in varied_heaps():") != std::string::npos;
  };
  const auto dying_of = [](const char* signal) {
    return std::make_unique<FakeTarget>([=](const Program&, int) -> Observation { return Crashed{signal}; });
  };
  EXPECT_TRUE(varies_heap(dying_of("SIGSEGV"), Crashed{"SIGABRT"}));
  EXPECT_FALSE(varies_heap(dying_of("SIGFPE"), Crashed{"SIGFPE"}));
  const auto showing = [](const std::string& values) {
    return Raised{.message = "AssertionError: " + values, .type = "AssertionError"};
  };
  EXPECT_FALSE(varies_heap(negation_with(spoils_tail_past_32), showing("(7.0, -0.0)")));
  EXPECT_TRUE(varies_heap(negation_with(spoils_tail_past_32), showing("(3.5e+31, -0.0)")));
}

TEST_F(TriageOfNegation, AReproducerThatPassesLeavesASuspectAndAGap) {
  auto target = negation_with(spoils_tail_past_32);
  target->script_ending = Returned{};
  Executor executor = executor_of(std::move(target));
  triage_.triage(failure_on(executor), executor);
  EXPECT_EQ(triage_.findings().at(0).rank, Rank::kSuspect);
  EXPECT_EQ(triage_.unsettled().size(), 1U);
}

TEST_F(TriageOfNegation, ACrashKeepsItsSignalAndReadsBackWhole) {
  auto target = std::make_unique<FakeTarget>([](const Program& program, int /*calls_before*/) -> Observation {
    if (program.operands.front().tensor->count() > 8) return Crashed{"SIGFPE", "last words"};
    return Unsupported{"too small"};
  });
  target->script_ending = Crashed{"SIGFPE"};
  Executor executor = executor_of(std::move(target));
  triage_.triage(failure_on(executor), executor);
  const Finding finding = triage_.findings().at(0);
  EXPECT_EQ(finding.rank, Rank::kCrash);
  EXPECT_EQ(finding.saved->drawn.elements(), 9);
  const Finding read = finding_in(finding_json(finding));
  EXPECT_EQ(read.signature.ending, "SIGFPE");
  EXPECT_EQ(id_of(read.signature), finding.id);
  EXPECT_EQ(read.summary(), finding.summary());
  EXPECT_TRUE(same_cause(read, finding));
}

}  // namespace
}  // namespace ulpfuzz
