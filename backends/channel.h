// File descriptors, and lines of text over a Unix socket.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace ulpfuzz {

class Descriptor {
 public:
  Descriptor() = default;
  // Throws EnvironmentError, naming `purpose`, if `number` is the -1 of a failed system call.
  Descriptor(int number, std::string_view purpose);
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor&& other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  [[nodiscard]] int number() const { return number_; }

 private:
  int number_ = -1;
};

// The engine's end of a process's control socket and standard error. Standard error is drained during every
// wait, so that a process that floods it never blocks.
class Channel {
 public:
  Channel();

  // The other process's ends: the socket, then standard error. They close when the caller drops them.
  std::pair<Descriptor, Descriptor> take_far_ends() {
    return {std::move(far_socket_), std::move(far_errors_)};
  }

  // A failure shows as a closed channel at the next read.
  void send(std::string line, const std::vector<int>& descriptors = {});
  // Returns nothing on a timeout, or once the channel is closed.
  std::optional<std::string> receive(std::chrono::milliseconds timeout);

  [[nodiscard]] bool is_closed() const { return is_closed_; }
  // The last line that the process wrote to standard error.
  std::string stderr_tail();

 private:
  void drain_errors();

  Descriptor socket_;
  Descriptor errors_;
  Descriptor far_socket_;
  Descriptor far_errors_;
  std::string received_;
  std::string error_tail_;
  bool is_closed_ = false;
};

}  // namespace ulpfuzz
