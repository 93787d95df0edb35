// Every file that the first release wrote must open whole.
#include "engine/store/migration.h"

#include <gtest/gtest.h>

#include <fstream>

#include "core/base/file.h"
#include "engine/store/corpus_file.h"
#include "engine/store/formats.h"
#include "engine/store/results_json.h"
#include "engine/store/saved_case.h"
#include "engine/store/saved_report.h"
#include "engine/store/state.h"
#include "engine/trace/as_made.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

const std::filesystem::path kReleased = ULPFUZZ_SOURCE_DIR "/tests/fixtures/c832f96";

std::string bytes_in(const std::filesystem::path& file) {
  std::ifstream stream(file, std::ios::binary);
  return {std::istreambuf_iterator(stream), {}};
}

TEST(Migration, RecordingOpensWhole) {
  const Recording recording = read_recording(kReleased / "recording" / "recording.jsonl");
  ASSERT_EQ(recording.calls.size(), 5U);
  const RecordedCall& softmax = recording.calls.front();
  EXPECT_EQ(softmax.tensors.front().layout.strides, (Strides{2, 1}));
  EXPECT_EQ(softmax.sources, std::vector<std::string>{"script.py:4"});
  EXPECT_EQ(softmax.gradients.size(), 1U);
  Recogniser recogniser(recording, shipped_catalog());
  for (const RecordedCall& call : recording.calls)
    EXPECT_TRUE(recogniser.recognise(call, recogniser.tensors_of(call, 1)).is_drawable());
}

TEST(Migration, CorpusAndKnownFindingsOpenWhole) {
  const CorpusFile corpus(kReleased / "corpus.jsonl");
  ASSERT_EQ(corpus.size(), 153U);
  const CorpusCase ndtr = corpus.at(42, shipped_catalog());
  EXPECT_EQ(ndtr.finding, "ndtr-ea5b29");
  EXPECT_EQ(ndtr.test.drawn.inputs.front().tensor->at(0).re, -4);
  const std::vector<KnownEntry> known = read_known(kReleased / "known-of-fuzz.toml");
  ASSERT_EQ(known.size(), 12U);
  EXPECT_TRUE(known.front().is_about({"it", "torch", "2.15.0"}));
}

TEST(Migration, AnOlderCaseIsWrittenAgainWholeInTheCurrentFormat) {
  for (const char* name : {"format-1.json", "format-3.json"}) {
    const std::filesystem::path file = kReleased / "cases" / name;
    OrderedJson expected = parse_json(bytes_in(file));
    expected["format"] = kCaseFormat;
    EXPECT_EQ(parse_json(case_json(load_case(file, shipped_catalog()))), expected);
  }
}

TEST(Migration, AnOlderReportGetsTheGapsThatItsCountsShow) {
  EXPECT_TRUE(read_report(kReleased / "campaign").unjudged.empty());
  EXPECT_EQ(read_report(kReleased / "judged").unjudged.at(0).what, "script");
  OrderedJson report = parse_json(bytes_in(kReleased / "campaign" / "report.json"));
  report["interrupted"] = true;
  upgrade_report(report);
  EXPECT_EQ(report["unjudged"].at(0).at("what"), "run");
  const OrderedJson current = report;
  upgrade_report(report);
  EXPECT_EQ(report, current);
}

class OlderDatabase : public testing::Test {
 protected:
  OlderDatabase() { copy_file(kReleased / "campaign" / "campaign.sqlite", file_); }

  [[nodiscard]] CampaignState loaded() const { return load_state(Database(file_, Database::Access::kRead)); }
  [[nodiscard]] bool is_unchanged() const {
    return bytes_in(file_) == bytes_in(kReleased / "campaign" / "campaign.sqlite");
  }
  // SQLite's header ends its user_version with this byte.
  [[nodiscard]] int format() const { return bytes_in(file_).at(63); }

  const ScratchFolder folder_;
  const std::filesystem::path file_ = folder_.path() / "campaign.sqlite";
};

TEST_F(OlderDatabase, IsReadWholeWithoutBeingChanged) {
  permissions(file_, std::filesystem::perms::owner_read);
  const CampaignState state = loaded();
  EXPECT_EQ(results_json(state.report), results_json(read_report(kReleased / "campaign")));
  EXPECT_EQ(state.report.totals.calls, 8000);
  EXPECT_EQ(state.report.findings.size(), 21U);
  EXPECT_TRUE(is_unchanged());
}

TEST_F(OlderDatabase, TakesTheCurrentFormatAtItsNextSave) {
  const CampaignState before = loaded();
  {
    Database database(file_, Database::Access::kWrite);
    save_state(database, load_state(database));
    EXPECT_FALSE(database.has(Table::kCampaign, "report"));
  }
  EXPECT_EQ(format(), kDatabaseFormat);
  const CampaignState after = loaded();
  EXPECT_EQ(results_json(after.report), results_json(before.report));
  EXPECT_EQ(after.report.findings.size(), before.report.findings.size());
  EXPECT_EQ(after.libraries.at("torch").search.features, before.libraries.at("torch").search.features);
}

TEST_F(OlderDatabase, LosesNothingToAFailedSave) {
  {
    Database database(file_, Database::Access::kWrite);
    const auto fail_halfway = [&] {
      database.drop_others(Table::kCampaign);
      throw EnvironmentError("the disk is full");
    };
    EXPECT_THROW(database.transact(fail_halfway), EnvironmentError);
  }
  EXPECT_TRUE(is_unchanged());
}

}  // namespace
}  // namespace ulpfuzz
