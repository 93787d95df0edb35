#include "core/base/file.h"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>

#include "core/base/folder.h"
#include "tests/base/refusal.h"

namespace ulpfuzz {
namespace {

class Files : public testing::Test {
 protected:
  Files() { write_text(notes_, "mine"); }
  [[nodiscard]] std::filesystem::path at(const char* name) const { return scratch_.path() / name; }

  ScratchFolder scratch_;
  const std::filesystem::path notes_ = at("notes");
};

TEST_F(Files, ANamedFileIsWrittenThroughItsLinksAndKeepsItsMode) {
  const auto own = std::filesystem::perms::owner_read | std::filesystem::perms::owner_write;
  permissions(notes_, own);
  create_symlink("notes", at("link"));
  write_named(at("link"), "through");
  EXPECT_EQ(read_text(notes_, 100), "through");
  EXPECT_EQ(status(notes_).permissions(), own);
  create_hard_link(notes_, at("twin"));
  write_named(at("twin"), "both");
  EXPECT_EQ(read_text(notes_, 100), "both");
}

TEST_F(Files, ANamedFileGetsItsFolder) {
  create_symlink("ci/known.toml", at("dangling"));
  write_named(at("dangling"), "new");
  EXPECT_EQ(read_text(at("ci/known.toml"), 100), "new");
}

TEST_F(Files, ANamedPipeReachesItsReader) {
  ASSERT_EQ(mkfifo(at("pipe").c_str(), 0600), 0);
  const int reader = open(at("pipe").c_str(), O_RDONLY | O_NONBLOCK);
  write_named(at("pipe"), "xml");
  std::array<char, 8> bytes{};
  EXPECT_EQ(read(reader, bytes.data(), bytes.size()), 3);
  close(reader);
}

TEST_F(Files, AFileOfTheProgramsOwnFollowsNoLink) {
  create_symlink(notes_, at("report.json"));
  create_symlink(notes_, at("report.json.partial"));
  write_text(at("report.json"), "{}");
  EXPECT_EQ(read_text(notes_, 100), "mine");
}

TEST_F(Files, OnlyALinkOutOfAFolderIsRefused) {
  create_directories(at("out/findings"));
  write_text(at("out/findings/a.py"), "");
  create_symlink("a.py", at("out/findings/b.py"));
  EXPECT_NO_THROW(refuse_links_out(at("out"), {"findings", "absent"}));
  create_symlink(notes_, at("out/findings/c.py"));
  EXPECT_TRUE(is_refused([&] { refuse_links_out(at("out"), {"findings"}); }, {"c.py is a link out"}));
}

}  // namespace
}  // namespace ulpfuzz
