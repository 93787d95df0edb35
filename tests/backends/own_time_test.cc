#include "backends/own_time.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

// The intervals are told, not measured: this process has run for no noticeable part of an hour.
TEST(OwnTime, ChargesAProcessThatWantsAProcessorOnlyTheLeastShare) {
  OwnTime own(getpid());
  EXPECT_EQ(own.share_of(1h), 1h);
  EXPECT_EQ(own.share_of(1h), 6min);
}

TEST(OwnTime, ChargesAllToAProcessThatWaitsOrIsGone) {
  const pid_t child = fork();
  if (child == 0) _exit(raise(SIGSTOP));
  waitpid(child, nullptr, WUNTRACED);
  OwnTime own(child);
  EXPECT_EQ(own.share_of(1h), 1h);
  EXPECT_EQ(own.share_of(1h), 1h);
  kill(child, SIGKILL);
  waitpid(child, nullptr, 0);
  EXPECT_EQ(own.share_of(1h), 1h);
}

}  // namespace
}  // namespace ulpfuzz
