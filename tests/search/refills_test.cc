// The reuse of forms on a target that compiles, with made-up exams as the double for a library.
#include "engine/search/refills.h"

#include <set>

#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

struct Reuse {
  std::size_t new_forms = 0;
  std::size_t refills = 0;
  std::set<std::vector<std::byte>> values;
};

Reuse reuse_after(const Observation& observation) {
  constexpr Cost kFormCost = 80'000;
  const Generator generator{shipped_catalog(), 8};
  Scheduler scheduler(generator, {&shipped_binding("torch.sin")}, 1);
  const Guide guide({}, {}, true);
  Refills refills(scheduler, generator, guide, kFormCost, 1);
  Reuse reuse;
  std::set<std::pair<DType, Shape>> forms;
  for (int round = 0; round < 200; ++round) {
    for (const Scheduler::Ticket& ticket : refills.next(kBatchTrials)) {
      const Tensor& x = *ticket.trial.drawn.tensors().front();
      const bool is_new = !ticket.trial.is_refill;
      const bool is_unseen = forms.emplace(x.dtype, x.shape).second;
      EXPECT_TRUE(is_new || !is_unseen);
      ++(is_new ? reuse.new_forms : reuse.refills);
      reuse.values.insert(x.bytes);
      refills.settle(ticket, {{observation}, {Judgement{}}, {}, 200});
    }
  }
  return reuse;
}

TEST(Refills, EachFormRunsOnManyValues) {
  const Reuse reuse = reuse_after(Returned{});
  EXPECT_GT(reuse.refills, 20 * reuse.new_forms);
  EXPECT_GT(reuse.values.size(), 10 * reuse.new_forms);
}

TEST(Refills, AFormThatIsRefusedRunsOnce) {
  const Reuse reuse = reuse_after(Raised{});
  EXPECT_GT(reuse.new_forms, 0);
  EXPECT_EQ(reuse.refills, 0);
}

}  // namespace
}  // namespace ulpfuzz
