#include "engine/call/lifeline.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstring>

#include "engine/call/error.h"

namespace ulpfuzz {

Lifeline::Lifeline(posix_spawn_file_actions_t& actions) {
  // Clear of the descriptors that a child is given by number.
  constexpr int kLowest = 10;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw Unable(std::string("cannot create a pipe: ") + std::strerror(errno));
  near_ = ends[1];
  far_ = fcntl(ends[0], F_DUPFD_CLOEXEC, kLowest);
  close(ends[0]);
  posix_spawn_file_actions_adddup2(&actions, far_, far_);
}

Lifeline::~Lifeline() {
  close(near_);
  close(far_);
}

void Lifeline::tie(pid_t group) const {
  fcntl(far_, F_SETOWN, -group);
  fcntl(far_, F_SETSIG, SIGKILL);
  fcntl(far_, F_SETFL, O_ASYNC);
}

}  // namespace ulpfuzz
