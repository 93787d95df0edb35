// The shares of cost, with sources that give nothing but a cost.
#include "engine/fuzz/scheduler.h"

#include <gtest/gtest.h>

namespace ulpfuzz {
namespace {

struct CostSource : Source {
  explicit CostSource(Cost batch_cost) : cost(batch_cost) {}

  std::optional<Batch> next() override {
    if (batches_left == 0) return std::nullopt;
    --batches_left;
    return Batch{};
  }
  Cost settle(const Batch& /*batch*/, const std::vector<Evaluation>& /*evaluations*/) override {
    spent += static_cast<double>(cost);
    return cost;
  }
  void observe(const Batch& /*batch*/, const std::vector<Evaluation>& /*evaluations*/) override {
    ++observed;
  }

  Cost cost;
  int batches_left = 1'000'000;
  double spent = 0;
  int observed = 0;
};

class Scheduling : public testing::Test {
 protected:
  CostSource& join(double weight, Cost cost) {
    auto source = std::make_unique<CostSource>(cost);
    CostSource& added = *source;
    scheduler_.add(std::move(source), weight);
    return added;
  }
  CostSource& group(double weight, Cost cost) {
    scheduler_.add_group(weight);
    return join(1, cost);
  }
  // Returns how many turns there were.
  int run(int most_turns) {
    int turns = 0;
    for (; turns < most_turns; ++turns) {
      const std::optional<Scheduler::Turn> turn = scheduler_.next();
      if (!turn) break;
      scheduler_.settle(*turn, {});
    }
    return turns;
  }

  Scheduler scheduler_;
};

TEST_F(Scheduling, SharesOfCostFollowTheWeightsWhateverABatchCosts) {
  const CostSource& cheap = group(1, 10);
  const CostSource& costly = group(0.5, 700);
  const CostSource& sibling = join(4, 30);
  run(20'000);
  EXPECT_NEAR((costly.spent + sibling.spent) / cheap.spent, 0.5, 0.01);
  EXPECT_NEAR(sibling.spent / costly.spent, 4, 0.2);
}

TEST_F(Scheduling, AnExhaustedSourceGivesWayToItsGroup) {
  const CostSource& other = group(1, 10);
  group(1, 10).batches_left = 3;
  const CostSource& sibling = join(0.01, 10);
  run(2000);
  EXPECT_NEAR(sibling.spent / other.spent, 1, 0.01);
}

TEST_F(Scheduling, EndsOnceEveryBatchThatWasDrawnHasRun) {
  group(1, 10).batches_left = 3;
  group(1, 1000).batches_left = 4;
  EXPECT_EQ(run(100), 7);
}

TEST_F(Scheduling, AnIdleSourceSavesNothingUp) {
  group(1, 10);
  CostSource& late = group(1, 10);
  late.batches_left = 0;
  run(1000);
  late.batches_left = 1000;
  run(100);
  EXPECT_NEAR(late.spent, 500, 10);
}

TEST_F(Scheduling, InfiniteWeightGoesFirstWheneverItCan) {
  CostSource& urgent = group(std::numeric_limits<double>::infinity(), 1000);
  const CostSource& usual = group(1, 10);
  for (int i = 1; i <= 5; ++i) {
    urgent.batches_left = 2;
    run(3);
    EXPECT_EQ(urgent.spent, 2000 * i);
    EXPECT_EQ(usual.spent, 10 * i);
  }
}

TEST_F(Scheduling, ARemovedSourceHasNoMoreTurns) {
  const CostSource& removed = group(1, 10);
  group(1, 10);
  const Scheduler::Turn turn = scheduler_.next().value();
  ASSERT_EQ(turn.source, &removed);
  scheduler_.remove_source(turn);
  EXPECT_EQ(run(10), 10);
  EXPECT_EQ(removed.spent, 0);
}

TEST_F(Scheduling, SharesHoldWhereATurnIsTakenBeforeTheLastIsSettled) {
  const CostSource& cheap = group(1, 10);
  const CostSource& costly = group(0.5, 700);
  Scheduler::Turn last = scheduler_.next().value();
  for (int i = 0; i < 50'000; ++i) scheduler_.settle(std::exchange(last, scheduler_.next().value()), {});
  EXPECT_NEAR(costly.spent / cheap.spent, 0.5, 0.01);
}

TEST_F(Scheduling, ObserversSeeOnlyTheBatchesOfTheirSource) {
  CostSource& watched = group(1, 10);
  CostSource& observer = group(1, 10);
  watched.observers = {&observer};
  run(10);
  EXPECT_EQ(observer.observed, 5);
  EXPECT_EQ(watched.observed, 0);
}

}  // namespace
}  // namespace ulpfuzz
