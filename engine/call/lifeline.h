// Ends a child's whole process group when this process ends, however it ends.
#pragma once

#include <spawn.h>
#include <sys/types.h>

namespace ulpfuzz {

// A pipe whose far end asks the kernel for SIGKILL in the place of SIGIO. So it needs no watcher, and it
// reaches a child that is busy, and the compilers that the child has started.
class Lifeline {
 public:
  // The child that these actions start will hold the far end. Throws Unable.
  explicit Lifeline(posix_spawn_file_actions_t& actions);
  Lifeline(const Lifeline&) = delete;
  Lifeline& operator=(const Lifeline&) = delete;
  // Kills the group too.
  ~Lifeline();

  // Once the child is started, as the leader of its own group.
  void tie(pid_t group) const;

 private:
  int near_ = -1;
  int far_ = -1;
};

}  // namespace ulpfuzz
