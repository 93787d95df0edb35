// A search's state through the database, with made-up evaluations as the double for a library.
#include "engine/store/slices.h"

#include <gtest/gtest.h>

#include "core/base/file.h"
#include "core/program/text.h"
#include "engine/fuzz/op_source.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

class SavedState : public testing::Test {
 protected:
  // Returns the calls that it made.
  std::vector<std::string> search(Feedback& feedback, std::uint64_t first_block) {
    OpSource source(generator_, bindings_, 1, &feedback);
    std::vector<std::string> calls;
    for (std::uint64_t i = 0; i < 900; ++i) {
      const SampledCase sampled = source.draw().value();
      const Evaluation evaluation{.observations = {Returned{}},
                                  .judgements = {Judgement{}},
                                  .features = {{Domain::kBlock, first_block + i / 2}},
                                  .cost = 200};
      feedback.learn(sampled.test, sampled.lineage, evaluation);
      calls.push_back(call_text(sampled.test.program, ""));
    }
    return calls;
  }

  static CampaignState state_of(const Feedback& feedback) {
    return {.libraries = {{"torch", {feedback.memory()}}}};
  }

  const Generator generator_{shipped_catalog(), 32};
  const std::vector<const Binding*> bindings_ = {&shipped_binding("torch.sin"),
                                                 &shipped_binding("torch.sum")};
  const ScratchFolder folder_;
  Database database_{folder_.path() / "campaign.sqlite", Database::Access::kCreate};
  Feedback feedback_{{Signal::kBlocks}, {Signal::kBlocks}, false};
};

TEST_F(SavedState, FeedbackAdvisesAsIfItHadNeverStopped) {
  search(feedback_, 1);
  save_state(database_, state_of(feedback_));
  Feedback resumed({Signal::kBlocks}, {Signal::kBlocks}, false);
  resumed.recall(load_state(database_).libraries["torch"].search, bindings_);
  EXPECT_GT(resumed.summary().corpus, 100);
  EXPECT_EQ(search(resumed, 300), search(feedback_, 300));
}

TEST_F(SavedState, DroppedCasesLeaveTheDatabase) {
  for (std::uint64_t run = 0; run < 4; ++run) {
    search(feedback_, 1000 * run);
    save_state(database_, state_of(feedback_));
  }
  std::int64_t rows = 0;
  database_.read(Table::kCorpus, [&](const Row&) { ++rows; });
  EXPECT_GT(rows, 0);
  EXPECT_LE(rows, feedback_.summary().corpus);
}

TEST_F(SavedState, SliceGetsItsOwnCorpusAndEveryonesCoverage) {
  search(feedback_, 1);
  const Slicers slicers = {{"torch", Slicer(bindings_)}};
  CampaignState whole = state_of(feedback_);
  CampaignState slice = slice_of(whole, {2, 2}, slicers);
  SearchMemory& memory = slice.libraries["torch"].search;
  EXPECT_FALSE(memory.ops.contains("sin"));
  EXPECT_EQ(memory.features, feedback_.memory().features);
  memory.ops.at("sum").cases.resize(1);
  memory.features.front().push_back(9999);
  absorb(whole, slice, {2, 2}, slicers, 0);
  EXPECT_EQ(whole.report.coverage.summary.corpus, feedback_.memory().ops["sin"].cases.size() + 1);
  EXPECT_EQ(whole.report.totals.blocks, 451);
}

}  // namespace
}  // namespace ulpfuzz
