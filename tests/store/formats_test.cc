// Files as the first release of each format wrote them, which every later one must read.
#include <gtest/gtest.h>

#include "engine/record/as_made.h"
#include "engine/store/corpus_file.h"
#include "engine/triage/known.h"
#include "tests/generate/shipped_cases.h"

namespace ulpfuzz {
namespace {

const std::filesystem::path kFirstFormats = ULPFUZZ_SOURCE_DIR "/tests/fixtures/format-1";

TEST(Formats, RecordingOpensWhole) {
  const Recording recording = read_recording(kFirstFormats / "recording.jsonl");
  ASSERT_EQ(recording.calls.size(), 2U);
  const RecordedCall& softmax = recording.calls.front();
  EXPECT_EQ(softmax.tensors.front().layout.strides, (Strides{1, 2}));
  EXPECT_EQ(softmax.sources, std::vector<std::string>{"<string>:3"});
  EXPECT_EQ(softmax.gradients.size(), 1U);
  Recogniser recogniser(recording, shipped_catalog());
  for (const RecordedCall& call : recording.calls)
    EXPECT_TRUE(recogniser.recognise(call, recogniser.tensors_of(call, 1)).is_drawable());
}

TEST(Formats, CorpusAndKnownFindingsOpenWhole) {
  const CorpusFile corpus(kFirstFormats / "corpus.jsonl");
  ASSERT_EQ(corpus.size(), 3U);
  EXPECT_EQ(corpus.at(0, shipped_catalog()).finding, "");
  const CorpusCase last = corpus.at(2, shipped_catalog());
  EXPECT_EQ(last.finding, "ndtr-ea5b29");
  EXPECT_EQ(last.trial.drawn.inputs.front().tensor->at(0).re, -4);
  const std::vector<KnownEntry> known = read_known(kFirstFormats / "known.toml");
  ASSERT_EQ(known.size(), 1U);
  EXPECT_EQ(known.front().ceiling, 1e8);
  EXPECT_TRUE(known.front().is_about({"it", "torch", "2.15.0"}));
}

}  // namespace
}  // namespace ulpfuzz
