#include "backends/worker_target.h"
#include "tests/backends/same_observation.h"
#include "tests/generate/shipped_cases.h"
#include "tests/oracles/python.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

Run run_on(Target& target, const TestCase& test) {
  target.submit({&test.program});
  return target.collect().front();
}

TEST(Probe, ChangesNoBitOfAnyBindingsOutputs) {
  WorkerTarget probed(torch_server(), 2min, {{Signal::kBlocks, Signal::kPython, Signal::kOperators}});
  std::size_t features = 0;
  for (const Binding& binding : shipped_catalog().bindings()) {
    // On some layouts and lengths, PyTorch's int8 products return whatever memory held.
    if (binding.op->name == "int8_matmul" || binding.op->name == "int8_weight_matmul") continue;
    for (const TestCase& test : tests_of(binding, 2, 256)) {
      const ulpfuzz::Run run = run_on(probed, test);
      features += run.features.size();
      EXPECT_TRUE(is_same(run.observation, run_on_torch(test.program))) << test_text(test);
    }
  }
  EXPECT_GT(features, 50'000U);
}

TEST(Probe, ANewWorkerDoesNotReportOldBlocksAgain) {
  WorkerTarget probed(torch_server(), 2min, {{Signal::kBlocks}});
  const TestCase test = tests_of(shipped_binding("torch.floor"), 1).front();
  // No binding calls it, so no other test of this process has.
  Program unseen = test.program;
  unseen.steps.front().callee = "torch.hash_tensor";
  const auto blocks_of_unseen = [&] {
    probed.refresh();
    probed.submit({&unseen});
    return probed.collect().front().features.size();
  };
  const std::size_t first = blocks_of_unseen();
  // A few depend on addresses.
  EXPECT_LT(10 * blocks_of_unseen(), first);
}

TEST(Probe, BlocksBeyondAnotherCallAreTheSameEachTime) {
  WorkerTarget target(torch_server(), 2min);
  const Program floor = tests_of(shipped_binding("torch.floor"), 1).front().program;
  Program ceil = floor;
  ceil.steps.front().callee = "torch.ceil";
  const std::vector<std::uint64_t> first = target.blocks_beyond({&floor}, ceil);
  const std::vector<std::uint64_t> again = target.blocks_beyond({&floor}, ceil);
  std::vector<std::uint64_t> common;
  std::ranges::set_intersection(first, again, std::back_inserter(common));
  // A few depend on addresses.
  EXPECT_GT(10 * common.size(), 9 * std::max(first.size(), again.size()));
  EXPECT_LT(10 * target.blocks_beyond({&ceil, &ceil}, ceil).size(), first.size());
}

}  // namespace
}  // namespace ulpfuzz
