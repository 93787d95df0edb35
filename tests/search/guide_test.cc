// The guide and the scheduler, with made-up exams as the double for a library.
#include <functional>

#include "engine/search/scheduler.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

using Spending = std::map<std::string, double>;

// The cost that each API gets.
Spending run(const Signals& steering, const std::function<void(const Scheduler::Ticket&, Exam&)>& answer) {
  const Generator generator{shipped_catalog(), 8};
  Guide guide(steering, {Signal::kBlocks}, false);
  Scheduler scheduler(generator, {&shipped_binding("torch.sin"), &shipped_binding("torch.cos")}, 1, &guide);
  Spending spending;
  for (int i = 0; i < 6000; ++i) {
    const Scheduler::Ticket ticket = scheduler.next().value();
    Exam exam{{Returned{}}, {Judgement{}}, {}, 200};
    answer(ticket, exam);
    scheduler.settle(ticket, exam);
    guide.learn(ticket.trial, ticket.origin, exam);
    spending[ticket.trial.binding().api] += static_cast<double>(exam.cost);
  }
  return spending;
}

TEST(Guide, CostMovesToTheOpThatGainsAndStarvesNone) {
  std::uint64_t blocks = 0;
  const auto sine_gains = [&](const Scheduler::Ticket& ticket, Exam& exam) {
    if (ticket.trial.op().name == "sin") exam.features.push_back({Domain::kBlock, ++blocks});
  };
  Spending guided = run({Signal::kBlocks}, sine_gains);
  EXPECT_GT(guided["torch.sin"], 2 * guided["torch.cos"]);
  EXPECT_LT(guided["torch.sin"], Guide::kMostWeight / Guide::kLeastWeight * guided["torch.cos"]);
  Spending blind = run({}, sine_gains);
  EXPECT_NEAR(blind["torch.sin"] / blind["torch.cos"], 1, 0.02);
}

TEST(Corpus, TrimDropsTheMostWornOfAllButSparesTheNewest) {
  Corpus fresh;
  Corpus worn;
  for (int i = 0; i < 10; ++i) {
    const auto bytes = std::make_shared<const std::string>(100, static_cast<char>(i));
    fresh.keep({.packed_parent = bytes, .wear = 1.0 * i});
    worn.keep({.packed_parent = bytes, .wear = 100});
  }
  EXPECT_EQ(trim({&fresh, &worn}, 1100), 1100);
  EXPECT_EQ(worn.size(), 2U);
  EXPECT_EQ(std::ranges::count(fresh.cases(), 7, &Kept::wear), 0);
}

TEST(Guide, CostLeavesTheOpThatOnlyRepeatsAFailure) {
  Spending spending = run({Signal::kBlocks}, [](const Scheduler::Ticket& ticket, Exam& exam) {
    if (ticket.trial.op().name == "sin") exam.judgements.front().add({});
  });
  EXPECT_GT(spending["torch.sin"], 0);
  EXPECT_LT(4 * spending["torch.sin"], spending["torch.cos"]);
}

TEST(Guide, OddsMoveToTheMutatorThatPays) {
  std::uint64_t blocks = 0;
  std::map<Mutator, int> uses;
  run({Signal::kBlocks}, [&](const Scheduler::Ticket& ticket, Exam& exam) {
    const bool is_mutant = ticket.origin.source == Origin::Source::kNovelty;
    if (is_mutant) ++uses[ticket.origin.mutator];
    if (blocks < 20 || (is_mutant && ticket.origin.mutator == Mutator::kRefill))
      exam.features.push_back({Domain::kBlock, ++blocks});
  });
  EXPECT_GT(uses[Mutator::kScale], 0);
  EXPECT_GT(uses[Mutator::kRefill], 5 * uses[Mutator::kScale]);
}

TEST(Corpus, AFullOneDropsItsMostWornCase) {
  Corpus corpus;
  for (int niche = 0; niche <= static_cast<int>(Corpus::kCapacity); ++niche)
    corpus.keep({.niche = niche, .ratio = 0.5, .wear = niche == 7 ? 100.0 : 0});
  EXPECT_EQ(corpus.size(), Corpus::kCapacity);
  EXPECT_EQ(corpus.best_in(7), nullptr);
  EXPECT_NE(corpus.best_in(0), nullptr);
}

TEST(ErrorClass, IgnoresSizesButNotWords) {
  EXPECT_EQ(error_class("expected size [2, 3], got -1.5e+10"),
            error_class("expected size [7, 1, 10], got 4"));
  EXPECT_NE(error_class("stride must exceed 0"), error_class("padding must exceed 0"));
}

}  // namespace
}  // namespace ulpfuzz
