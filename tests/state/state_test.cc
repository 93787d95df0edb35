// A search's state through the database, with made-up exams as the double for a library.
#include "engine/state/slices.h"

#include <gtest/gtest.h>

#include "engine/call/file.h"
#include "engine/call/text.h"
#include "engine/search/scheduler.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

class SavedState : public testing::Test {
 protected:
  // Returns the calls that it made.
  std::vector<std::string> search(Guide& guide, std::uint64_t first_block) {
    Scheduler scheduler(generator_, bindings_, 1, &guide);
    std::vector<std::string> calls;
    for (std::uint64_t i = 0; i < 900; ++i) {
      const Scheduler::Ticket ticket = scheduler.next().value();
      const Exam exam{{Returned{}}, {Judgement{}}, {{Domain::kBlock, first_block + i / 2}}, 200};
      guide.learn(ticket.trial, ticket.origin, exam);
      calls.push_back(call_text(ticket.trial.call, ""));
    }
    return calls;
  }

  static CampaignState state_of(const Guide& guide) { return {.libraries = {{"torch", {guide.memory()}}}}; }

  const Generator generator_{shipped_catalog(), 32};
  const std::vector<const Binding*> bindings_ = {&shipped_binding("torch.sin"),
                                                 &shipped_binding("torch.sum")};
  const ScratchFolder folder_;
  Database database_{folder_.path() / "campaign.sqlite", Database::Access::kCreate};
  Guide guide_{{Signal::kBlocks}, {Signal::kBlocks}, false};
};

TEST_F(SavedState, GuideAdvisesAsIfItHadNeverStopped) {
  search(guide_, 1);
  save_state(database_, state_of(guide_));
  Guide resumed({Signal::kBlocks}, {Signal::kBlocks}, false);
  resumed.recall(load_state(database_).libraries["torch"].search, bindings_);
  EXPECT_GT(resumed.summary().corpus, 100);
  EXPECT_EQ(search(resumed, 300), search(guide_, 300));
}

TEST_F(SavedState, DroppedCasesLeaveTheDatabase) {
  for (std::uint64_t run = 0; run < 4; ++run) {
    search(guide_, 1000 * run);
    save_state(database_, state_of(guide_));
  }
  std::int64_t rows = 0;
  database_.read(Table::kCorpus, [&](const Row&) { ++rows; });
  EXPECT_GT(rows, 0);
  EXPECT_LE(rows, guide_.summary().corpus);
}

TEST_F(SavedState, SliceGetsItsOwnCorpusAndEveryonesCoverage) {
  search(guide_, 1);
  const Slicers slicers = {{"torch", Slicer(bindings_)}};
  CampaignState whole = state_of(guide_);
  CampaignState slice = slice_of(whole, {2, 2}, slicers);
  SearchMemory& memory = slice.libraries["torch"].search;
  EXPECT_FALSE(memory.ops.contains("sin"));
  EXPECT_EQ(memory.features, guide_.memory().features);
  memory.ops.at("sum").cases.resize(1);
  memory.features.front().push_back(9999);
  absorb(whole, slice, {2, 2}, slicers, 0);
  EXPECT_EQ(whole.report.coverage.summary.corpus, guide_.memory().ops["sin"].cases.size() + 1);
  EXPECT_EQ(whole.report.totals.blocks, 451);
}

}  // namespace
}  // namespace ulpfuzz
