// The reuse of forms, with made-up exams as the double for a library.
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
  Refills refills(scheduler, generator, &guide, kFormCost, 1);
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

// Of 40 batches on a target that compiles nothing.
std::vector<Scheduler::Ticket> eager_tickets(bool finds_new_code) {
  const Generator generator{shipped_catalog(), 64};
  Scheduler scheduler(generator, {&shipped_binding("torch.sin")}, 1);
  Guide guide({Signal::kBlocks}, {Signal::kBlocks}, false);
  Refills refills(scheduler, generator, &guide, 0, 1);
  std::vector<Scheduler::Ticket> tickets;
  for (int round = 0; round < 40; ++round) {
    for (const Scheduler::Ticket& ticket : refills.next(kBatchTrials)) {
      const std::string block = finds_new_code ? std::to_string(tickets.size()) : "";
      const Exam exam{{Returned{}}, {Judgement{}}, {named_feature(Domain::kBlock, block)}, 200};
      guide.learn(ticket.trial, ticket.origin, exam);
      refills.settle(ticket, exam);
      tickets.push_back(ticket);
    }
  }
  return tickets;
}

bool is_refill(const Scheduler::Ticket& ticket) { return ticket.trial.is_refill; }

TEST(Refills, GoToAnOpOnlyOnceItBringsNothingNew) {
  EXPECT_EQ(std::ranges::count_if(eager_tickets(true), is_refill), 0);
  const std::vector<Scheduler::Ticket> tickets = eager_tickets(false);
  const auto refills = std::ranges::count_if(tickets, is_refill);
  EXPECT_GT(10 * refills, std::ssize(tickets));
  // New forms keep their share.
  EXPECT_LT(5 * refills, 4 * std::ssize(tickets));
}

TEST(Refills, AreRebuiltWholeForTheHistoryOfACrash) {
  const Generator generator{shipped_catalog(), 64};
  std::vector<Scheduler::Ticket> tickets = eager_tickets(false);
  std::erase_if(tickets, std::not_fn(is_refill));
  ASSERT_FALSE(tickets.empty());
  for (const Scheduler::Ticket& ticket : tickets) {
    Recent recent;
    recent.add(ticket.form, ticket.trial.drawn.tensors());
    const Trial rebuilt = *recent.history().front();
    const Trial replayed = replay_trial(generator, rebuilt.binding(), rebuilt.drawn.choices).value();
    for (const Trial* each : {&rebuilt, &replayed})
      EXPECT_EQ(*each->call.buffers.front().tensor, *ticket.trial.call.buffers.front().tensor);
  }
}

}  // namespace
}  // namespace ulpfuzz
