// The time that a process has had to itself, which on a busy host is less than the clock's.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

namespace ulpfuzz {

class OwnTime {
 public:
  explicit OwnTime(pid_t process) : process_(process) {}

  // Of an interval that has just ended. A process that wants a processor is charged only what it got, and one
  // that sleeps is charged all.
  std::chrono::milliseconds share_of(std::chrono::milliseconds interval);

 private:
  pid_t process_;
  std::optional<std::chrono::milliseconds> used_;
};

}  // namespace ulpfuzz
