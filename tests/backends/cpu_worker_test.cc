// The time and the shared memory that a worker on a CPU gets for a call.
#include <gtest/gtest.h>

#include "backends/worker_target.h"
#include "tests/oracles/python.h"

namespace ulpfuzz {
namespace {

Observation sleep_on(Target& target, double seconds) {
  const Program call{.steps = {{"time.sleep", false, {{seconds}}}}, .results = {0}};
  target.submit({&call});
  return target.collect().front().observation;
}

TEST(CpuWorker, UsersFunctionGetsLongerOnlyTheFirstTimeInAWorker) {
  WorkerTarget target(torch_server(), std::chrono::milliseconds(500));
  ASSERT_TRUE(std::holds_alternative<Returned>(target.run_script("", 0)));
  EXPECT_TRUE(std::holds_alternative<Returned>(sleep_on(target, 0.8)));
  EXPECT_EQ(std::get<TimedOut>(sleep_on(target, 600)).seconds, 0.5);
  EXPECT_TRUE(std::holds_alternative<Returned>(sleep_on(target, 0.8))) << "the next worker has built nothing";
}

TEST(CpuWorker, ArenaGrowsForALargeResultAsFarAsItsRoleAllows) {
  constexpr std::int64_t kCount = 20'000'000;
  const Program call{
      .steps = {{"torch.ones", false, {{kCount}}}}, .results = {0}, .made_bytes = 2 * 4 * kCount};
  const auto outputs_with = [&](std::size_t arena_bytes) {
    WorkerTarget target(torch_server(), std::chrono::minutes(1), {.arena_bytes = arena_bytes});
    target.ensure_worker();
    target.submit({&call});
    return std::get<Returned>(target.collect().front().observation).outputs.size();
  };
  EXPECT_EQ(outputs_with(kUsualArenaBytes), 0U);
  EXPECT_EQ(outputs_with(32 * kUsualArenaBytes), 1U);
}

}  // namespace
}  // namespace ulpfuzz
