// Measures a process's time without counting its waits for a processor on a busy host.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <optional>

namespace ulpfuzz {

class OwnTime {
 public:
  explicit OwnTime(pid_t process) : process_(process) {}

  // Returns how much of the interval that just ended to charge to the process. A runnable process is charged
  // only the processor time that it got, and a sleeping one the whole interval.
  std::chrono::milliseconds share_of(std::chrono::milliseconds interval);

 private:
  pid_t process_;
  std::optional<std::chrono::milliseconds> used_;
};

}  // namespace ulpfuzz
