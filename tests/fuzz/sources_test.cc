// Each source of test cases under the scheduler, with a double in place of a library.
#include <set>

#include "engine/fuzz/follower_source.h"
#include "engine/fuzz/large_source.h"
#include "engine/fuzz/near_miss_source.h"
#include "engine/fuzz/resample_source.h"
#include "engine/fuzz/source_mix.h"
#include "tests/generate/shipped_cases.h"
#include "tests/run/fake_target.h"

namespace ulpfuzz {
namespace {

constexpr Compilation kCompilesEachProgram{.per_program = 80'000};
constexpr Compilation kCompilesGraphs{.per_batch_member = 1'000'000};

bool is_resampled(const SampledCase& sampled) { return sampled.original != nullptr; }

class Sources : public testing::Test {
 protected:
  template <class Kind, class... Arguments>
  Kind& add(double weight, Arguments&&... arguments) {
    auto source = std::make_unique<Kind>(std::forward<Arguments>(arguments)...);
    Kind& added = *source;
    scheduler_.add(std::move(source), weight);
    return added;
  }

  OpSource& add_described(const Compilation& compilation = {}, const Feedback* feedback = nullptr,
                          std::uint64_t seed = 1) {
    const Strategy strategy = strategy_for(compilation, feedback);
    scheduler_.add_group(1);
    auto& described = add<OpSource>(1, generator_, bindings_, seed, nullptr, strategy);
    add<ResampleSource>(strategy.resample_weight, described, seed);
    return described;
  }

  std::vector<Batch> run_batches(int most_turns) {
    std::vector<Batch> batches;
    for (std::optional<Scheduler::Turn> turn;
         std::ssize(batches) < most_turns && (turn = scheduler_.next());) {
      std::vector<Evaluation> evaluations;
      for (const SampledCase& sampled : turn->batch) {
        target_.submit({&sampled.test.program});
        const Feature block{Domain::kBlock, finds_new_code_ ? ++blocks_ : 0};
        evaluations.push_back({.observations = {target_.collect().front().observation},
                               .judgements = {Judgement{}},
                               .features = {block},
                               .cost = sampled.test.drawn.near_miss ? near_miss_cost_ : 200});
        feedback_.learn(sampled.test, sampled.lineage, evaluations.back());
      }
      scheduler_.settle(*turn, evaluations);
      batches.push_back(std::move(turn->batch));
    }
    return batches;
  }

  Batch run(int most_turns) {
    Batch all;
    for (Batch& batch : run_batches(most_turns)) std::ranges::move(batch, std::back_inserter(all));
    return all;
  }

  Generator generator_{shipped_catalog(), 64};
  std::vector<const Binding*> bindings_ = {&shipped_binding("torch.sin")};
  Feedback feedback_{{Signal::kBlocks}, {Signal::kBlocks}, false};
  LearningQueue nothing_to_learn_{{}, shipped_catalog(), 1};
  Observation answer_ = Returned{};
  Cost near_miss_cost_ = 200;
  bool finds_new_code_ = false;
  std::uint64_t blocks_ = 0;
  FakeTarget target_{[this](const Program&, int) { return answer_; }};
  Scheduler scheduler_;
};

TEST_F(Sources, ASeedRepeatsTheOrder) {
  bindings_.push_back(&shipped_binding("torch.sum"));
  const auto calls = [&](std::uint64_t seed) {
    scheduler_ = {};
    add_described(kCompilesEachProgram, nullptr, seed);
    std::vector<std::string> texts;
    for (const SampledCase& sampled : run(40)) texts.push_back(test_text(sampled.test));
    return texts;
  };
  EXPECT_EQ(calls(1), calls(1));
  EXPECT_NE(calls(1), calls(2));
}

TEST_F(Sources, LongCasesGetAThirdOfTheCost) {
  generator_.max_elements = 4096;
  add_described();
  const Batch all = run(40);
  const auto is_long = [](const SampledCase& each) { return each.lineage.length == Length::kLong; };
  EXPECT_NEAR(static_cast<double>(std::ranges::count_if(all, is_long)) / all.size(), 0.32, 0.04);
}

TEST_F(Sources, OpsThatCannotBeDrawnLeaveNothingToRun) {
  generator_.dtypes = {DType::kFloat32};
  bindings_ = {&shipped_binding("torch.bitwise_and")};
  add_described();
  EXPECT_FALSE(scheduler_.next());
}

TEST_F(Sources, EachCompiledProgramRunsOnManyValuesWithinItsShare) {
  add_described(kCompilesEachProgram);
  std::set<std::pair<DType, Shape>> programs;
  std::set<std::vector<std::byte>> values;
  double new_programs = 0;
  const Batch all = run(200);
  for (const SampledCase& sampled : all) {
    const Tensor& x = *sampled.test.drawn.tensors().front();
    const bool is_unseen = programs.emplace(x.dtype, x.shape).second;
    EXPECT_FALSE(is_resampled(sampled) && is_unseen);
    new_programs += is_resampled(sampled) ? 0 : 1;
    values.insert(x.bytes);
  }
  // A run costs 300 with its dispatch, so 0.8 of the cost of compiling pays for 213 runs.
  EXPECT_NEAR(all.size() / new_programs, 213, 30);
  EXPECT_GT(values.size(), 10 * new_programs);
}

TEST_F(Sources, AProgramThatIsRefusedOrCrashesIsNotResampled) {
  for (const auto& [compilation, answer] :
       std::vector<std::pair<Compilation, Observation>>{{kCompilesEachProgram, Raised{}},
                                                        {kCompilesEachProgram, Crashed{}},
                                                        {kCompilesGraphs, Crashed{}}}) {
    scheduler_ = {};
    add_described(compilation);
    answer_ = answer;
    const Batch all = run(10);
    EXPECT_FALSE(all.empty());
    EXPECT_EQ(std::ranges::count_if(all, is_resampled), 0);
  }
}

TEST_F(Sources, ResamplingEndsAfterACrashOnNewValues) {
  add_described(kCompilesGraphs);
  ASSERT_TRUE(is_resampled(run(3).back()));
  answer_ = Crashed{};
  // The second batch was drawn while the first one ran.
  run(2);
  EXPECT_EQ(std::ranges::count_if(run(5), is_resampled), 0);
}

TEST_F(Sources, AGraphRunsWholeAHundredTimes) {
  bindings_.push_back(&shipped_binding("torch.sin", CallVariant::kOut));
  add_described(kCompilesGraphs);
  std::vector<std::vector<std::size_t>> graphs;
  for (const Batch& batch : run_batches(101)) {
    graphs.emplace_back();
    for (const SampledCase& sampled : batch) {
      EXPECT_NE(sampled.test.binding().form, CallVariant::kOut);
      graphs.back().push_back(compile_key(sampled.test.program));
    }
  }
  EXPECT_EQ(graphs.front().size(), 12U);
  EXPECT_EQ(std::ranges::count(graphs, graphs.front()), 100);
}

TEST_F(Sources, AnEagerOpIsResampledOnlyOnceItBringsNothingNew) {
  add_described({}, &feedback_);
  finds_new_code_ = true;
  EXPECT_EQ(std::ranges::count_if(run(10), is_resampled), 0);
  finds_new_code_ = false;
  run(60);
  const Batch all = run(40);
  const auto resampled = std::ranges::count_if(all, is_resampled);
  EXPECT_GT(10 * resampled, std::ssize(all));
  // New programs keep their share.
  EXPECT_LT(5 * resampled, 4 * std::ssize(all));
}

TEST_F(Sources, AResampledCaseIsRebuiltWholeForTheHistoryOfACrash) {
  add_described(kCompilesEachProgram);
  Batch all = run(5);
  std::erase_if(all, std::not_fn(is_resampled));
  ASSERT_FALSE(all.empty());
  for (const SampledCase& sampled : all) {
    Recent recent;
    recent.add(sampled.original, sampled.test.drawn.tensors());
    const TestCase rebuilt = *recent.history().front();
    const TestCase replayed = replay_case(generator_, rebuilt.binding(), rebuilt.drawn.choices).value();
    for (const TestCase* each : {&rebuilt, &replayed})
      EXPECT_EQ(*each->program.operands.front().tensor, *sampled.test.program.operands.front().tensor);
  }
}

TEST_F(Sources, NearMissesAreNeverMoreThanOneCallInTwelve) {
  bindings_ = {&shipped_binding("torch.sum")};
  OpSource& described = add_described();
  scheduler_.add_group(100);
  described.observers.push_back(&add<NearMissSource>(1, generator_, bindings_, nothing_to_learn_, 1));
  int calls = 0;
  int misses = 0;
  for (const SampledCase& sampled : run(60)) {
    misses += sampled.test.drawn.plan() == Plan::kNearMiss ? 1 : 0;
    ASSERT_LE(12 * misses, ++calls);
  }
  EXPECT_GT(16 * misses, calls);
}

TEST_F(Sources, CostlyNearMissesAreRarer) {
  bindings_ = {&shipped_binding("torch.sum")};
  near_miss_cost_ = 10'000;
  OpSource& described = add_described();
  scheduler_.add_group(100);
  described.observers.push_back(&add<NearMissSource>(1, generator_, bindings_, nothing_to_learn_, 1));
  const Batch all = run(600);
  const auto is_miss = [](const SampledCase& each) { return each.test.drawn.near_miss.has_value(); };
  // Each near miss counts as five, so one is given for every 62.5 other calls, and not for every 12.5.
  EXPECT_NEAR(static_cast<double>(std::ranges::count_if(all, is_miss)), std::ssize(all) / 63.5,
              2 * kBatchCases);
}

TEST_F(Sources, WhatIsLearnedIsFuzzed) {
  const Surveyed api{
      "torch.undescribed", {{{"input", "tensor"}}}, {}, std::make_shared<std::vector<Example>>()};
  LearningQueue queue({api}, shipped_catalog(), 1);
  Counters counters({});
  FakeTarget identity([](const Program& program, int) -> Observation {
    if (program.operands.empty()) return Raised{"TypeError"};
    return Returned{{*program.operands.front().tensor}};
  });
  scheduler_.add_group(1);
  add<LearnedSource>(1, generator_, queue, 1, nullptr);
  add<LearningSource>(1, queue, Prober(identity, generator_.dialect()), LearningSource::Costs{200, 0},
                      feedback_, counters);
  const std::vector<Batch> batches = run_batches(3);
  ASSERT_EQ(batches.size(), 3U);
  EXPECT_TRUE(batches.front().empty());
  EXPECT_GT(counters.results().apis.at(api.api).experiments, 0);
  EXPECT_EQ(batches.back().at(0).test.binding().api, api.api);
}

TEST_F(Sources, LargeCallsComeOneToABatchAndOnlyWhereTheyFit) {
  generator_.large_bytes = std::int64_t{48} << 20U;
  scheduler_.add_group(1);
  add<LargeSource>(1, generator_, bindings_, true, 1);
  EXPECT_FALSE(scheduler_.next());
  add<LargeSource>(1, generator_, bindings_, false, 1);
  const Batch all = run(5);
  EXPECT_EQ(all.size(), 5U);
  for (const SampledCase& sampled : all)
    EXPECT_GT(sampled.test.variation.value().device_elements, kLongestGridAxis);
}

TEST_F(Sources, AFollowerRunsEachCaseOfItsLeaderByItsOwnApi) {
  Generator other = generator_;
  other.bindings = {&shipped_binding("torch.Tensor.sin", CallVariant::kMethod)};
  scheduler_.add_group(std::numeric_limits<double>::infinity());
  auto& follower = add<FollowerSource>(1, other);
  add_described().observers.push_back(&follower);
  const std::vector<Batch> batches = run_batches(4);
  for (const std::size_t led : {0, 2}) {
    ASSERT_EQ(batches[led + 1].size(), batches[led].size());
    for (std::size_t i = 0; i < batches[led].size(); ++i) {
      const TestCase& followed = batches[led + 1][i].test;
      EXPECT_EQ(&followed.binding(), other.bindings.front());
      EXPECT_EQ(*followed.drawn.tensors().front(), *batches[led][i].test.drawn.tensors().front());
    }
  }
}

}  // namespace
}  // namespace ulpfuzz
