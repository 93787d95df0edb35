// The feedback and the source of ops, with made-up evaluations as the double for a library.
#include <functional>

#include "engine/fuzz/op_source.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

using Spending = std::map<std::string, double>;

// The cost that each API gets.
Spending run(const Signals& steering, const std::function<void(const SampledCase&, Evaluation&)>& answer) {
  const Generator generator{shipped_catalog(), 8};
  Feedback feedback(steering, {Signal::kBlocks}, false);
  OpSource source(generator, {&shipped_binding("torch.sin"), &shipped_binding("torch.cos")}, 1, &feedback);
  Spending spending;
  for (int i = 0; i < 6000; ++i) {
    const SampledCase sampled = source.draw().value();
    Evaluation evaluation{.observations = {Returned{}}, .judgements = {Judgement{}}, .cost = 200};
    answer(sampled, evaluation);
    source.settle_case(sampled, evaluation);
    feedback.learn(sampled.test, sampled.lineage, evaluation);
    spending[sampled.test.binding().api] += static_cast<double>(evaluation.cost);
  }
  return spending;
}

TEST(Feedback, CostMovesToTheOpThatGainsAndStarvesNone) {
  std::uint64_t blocks = 0;
  const auto sine_gains = [&](const SampledCase& sampled, Evaluation& evaluation) {
    if (sampled.test.op().name == "sin") evaluation.features.push_back({Domain::kBlock, ++blocks});
  };
  Spending guided = run({Signal::kBlocks}, sine_gains);
  EXPECT_GT(guided["torch.sin"], 2 * guided["torch.cos"]);
  EXPECT_LT(guided["torch.sin"], Feedback::kMostWeight / Feedback::kLeastWeight * guided["torch.cos"]);
  Spending blind = run({}, sine_gains);
  EXPECT_NEAR(blind["torch.sin"] / blind["torch.cos"], 1, 0.02);
}

TEST(Corpus, TrimDropsTheStalestOfAllButSparesTheNewest) {
  Corpus fresh;
  Corpus stale;
  for (int i = 0; i < 10; ++i) {
    const auto bytes = std::make_shared<const std::string>(100, static_cast<char>(i));
    fresh.keep({.packed_parent = bytes, .staleness = 1.0 * i});
    stale.keep({.packed_parent = bytes, .staleness = 100});
  }
  EXPECT_EQ(trim({&fresh, &stale}, 1100), 1100);
  EXPECT_EQ(stale.size(), 2U);
  EXPECT_EQ(std::ranges::count(fresh.cases(), 7, &CorpusEntry::staleness), 0);
}

TEST(Feedback, CostLeavesTheOpThatOnlyRepeatsAFailure) {
  Spending spending = run({Signal::kBlocks}, [](const SampledCase& sampled, Evaluation& evaluation) {
    if (sampled.test.op().name == "sin") evaluation.judgements.front().add({});
  });
  EXPECT_GT(spending["torch.sin"], 0);
  EXPECT_LT(4 * spending["torch.sin"], spending["torch.cos"]);
}

TEST(Feedback, TheBanditMovesToTheMutatorThatPays) {
  std::uint64_t blocks = 0;
  std::map<Mutator, int> uses;
  run({Signal::kBlocks}, [&](const SampledCase& sampled, Evaluation& evaluation) {
    const bool is_mutant = sampled.lineage.kind == Lineage::Kind::kCoverageSeed;
    if (is_mutant) ++uses[sampled.lineage.mutator];
    if (blocks < 20 || (is_mutant && sampled.lineage.mutator == Mutator::kResample))
      evaluation.features.push_back({Domain::kBlock, ++blocks});
  });
  EXPECT_GT(uses[Mutator::kScale], 0);
  EXPECT_GT(uses[Mutator::kResample], 5 * uses[Mutator::kScale]);
}

TEST(Corpus, AFullOneDropsItsStalestCase) {
  Corpus corpus;
  for (int bucket = 0; bucket <= static_cast<int>(Corpus::kCapacity); ++bucket)
    corpus.keep({.bucket = bucket, .ratio = 0.5, .staleness = bucket == 7 ? 100.0 : 0});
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
