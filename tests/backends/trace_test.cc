#include "backends/trace.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <memory>
#include <span>

namespace ulpfuzz {
namespace {

using Names = std::vector<std::string>;

Trace trace_through(const std::vector<std::pair<std::string, std::uint64_t>>& frames) {
  const auto log = std::make_unique<probe::StackLog>();
  for (const auto& [object, offset] : frames) {
    std::ranges::copy(object, log->frames[log->count].object.begin());
    log->frames[log->count++].offset = offset;
  }
  Trace trace;
  read_stack(*log, {"libown*.so"}, trace);
  return trace;
}

TEST(Trace, PlainOperatorsAreLeftOutAndInPlaceFormsAreOne) {
  EXPECT_EQ(telling_operators({"lib::tril_", "lib::add_", "lib::tril", "lib::addmm", "Event"}, {"add", "E*"}),
            (Names{"lib::addmm", "lib::tril"}));
}

TEST(Trace, SiteEndsAtTheLibrarysSecondFrame) {
  const auto site = [](std::uint64_t caller, std::uint64_t outer) {
    return trace_through({{"libblas.so", 1}, {"libown.so", 2}, {"libown.so", caller}, {"libown.so", outer}})
        .site;
  };
  EXPECT_EQ(site(3, 4), site(3, 5));
  EXPECT_NE(site(3, 4), site(6, 4));
}

TEST(Trace, StackEndsAtTheInterpreterAndHasNoSiteOutsideTheLibrary) {
  const Trace trace = trace_through({{"mine.so", 16}, {"python3.13", 1}, {"libown.so", 2}, {"libown.so", 3}});
  EXPECT_EQ(trace.stack, Names{"mine.so+0x10"});
  EXPECT_EQ(trace.site, "");
}

TEST(Trace, LogThatAWorkerOverwroteIsReadWithinItsBounds) {
  const auto log = std::make_unique<probe::StackLog>();
  std::ranges::fill(std::as_writable_bytes(std::span(log.get(), 1)), std::byte{'\n'});
  Trace trace;
  read_stack(*log, {}, trace);
  ASSERT_EQ(trace.stack.size(), log->frames.size());
  EXPECT_EQ(trace.stack.front().find('\n'), std::string::npos);
}

}  // namespace
}  // namespace ulpfuzz
