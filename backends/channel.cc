#include "backends/channel.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <regex>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kKeptErrorBytes = 16384;
// No legitimate reply comes near this length.
constexpr std::size_t kLongestLine = std::size_t{16} << 20U;

using Chunk = std::array<char, 1 << 16>;

}  // namespace

Descriptor::Descriptor(int number, std::string_view purpose) : number_(number) {
  if (number < 0)
    throw EnvironmentError(
        fmt::format("cannot create {}: {}; try fewer --jobs", purpose, std::strerror(errno)));
}

Descriptor::~Descriptor() {
  if (number_ >= 0) close(number_);
}

Channel::Channel() {
  std::array<int, 2> ends{-1, -1};
  socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data());
  socket_ = Descriptor(ends[0], "a socket");
  far_socket_ = Descriptor(ends[1], "a socket");
  if (pipe2(ends.data(), O_CLOEXEC) != 0) ends = {-1, -1};
  errors_ = Descriptor(ends[0], "a pipe");
  far_errors_ = Descriptor(ends[1], "a pipe");
  fcntl(errors_.number(), F_SETFL, O_NONBLOCK);
  // A process that stops reading must not stop the engine.
  const timeval timeout{30, 0};
  setsockopt(socket_.number(), SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
}

void Channel::send(std::string line, const std::vector<int>& descriptors) {
  line += '\n';
  const std::size_t descriptor_bytes = descriptors.size() * sizeof(int);
  std::vector<cmsghdr> control(CMSG_SPACE(descriptor_bytes) / sizeof(cmsghdr) + 1);
  for (std::size_t sent = 0; sent < line.size() && !is_closed_;) {
    iovec rest{line.data() + sent, line.size() - sent};
    msghdr message{};
    message.msg_iov = &rest;
    message.msg_iovlen = 1;
    if (sent == 0 && !descriptors.empty()) {
      control[0].cmsg_len = CMSG_LEN(descriptor_bytes);
      control[0].cmsg_level = SOL_SOCKET;
      control[0].cmsg_type = SCM_RIGHTS;
      std::memcpy(CMSG_DATA(control.data()), descriptors.data(), descriptor_bytes);
      message.msg_control = control.data();
      message.msg_controllen = CMSG_SPACE(descriptor_bytes);
    }
    const ssize_t count = sendmsg(socket_.number(), &message, MSG_NOSIGNAL);
    is_closed_ = count < 0 && errno != EINTR;
    if (count > 0) sent += static_cast<std::size_t>(count);
  }
}

std::optional<std::string> Channel::receive(std::chrono::milliseconds timeout) {
  using Clock = std::chrono::steady_clock;
  const Clock::time_point deadline = Clock::now() + timeout;
  std::size_t end = 0;
  while ((end = received_.find('\n')) == std::string::npos) {
    const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now()).count();
    if (is_closed_ || left <= 0) return std::nullopt;
    std::array<pollfd, 2> watched{{{socket_.number(), POLLIN, 0}, {errors_.number(), POLLIN, 0}}};
    if (poll(watched.data(), watched.size(), static_cast<int>(left)) <= 0) continue;
    if (watched[1].revents != 0) drain_errors();
    if (watched[0].revents == 0) continue;
    Chunk chunk;
    const ssize_t count = read(socket_.number(), chunk.data(), chunk.size());
    if (count > 0) received_.append(chunk.data(), static_cast<std::size_t>(count));
    is_closed_ = count == 0 || (count < 0 && errno != EINTR) || received_.size() > kLongestLine;
  }
  std::string line = received_.substr(0, end);
  received_.erase(0, end + 1);
  return line;
}

void Channel::drain_errors() {
  Chunk chunk;
  const ssize_t count = read(errors_.number(), chunk.data(), chunk.size());
  if (count == 0) errors_ = {};
  if (count <= 0) return;
  error_tail_.append(chunk.data(), static_cast<std::size_t>(count));
  if (error_tail_.size() > kKeptErrorBytes) error_tail_.erase(0, error_tail_.size() - kKeptErrorBytes);
}

std::string Channel::stderr_tail() {
  drain_errors();
  const std::string text = error_tail_.substr(0, error_tail_.find_last_not_of(" \r\n") + 1);
  // Prefer a log's fatal line to the stack that follows it, and drop that line's timestamp and thread.
  static const std::regex fatal_prefix(R"((^|\n)(F\d{4} [\d:.]+ +\d+ |[\d-]{10} [\d:.]+: F ))");
  std::smatch match;
  const std::string rest =
      std::regex_search(text, match, fatal_prefix) ? match.suffix().str() : text.substr(text.rfind('\n') + 1);
  return one_line(rest.substr(0, rest.find('\n')));
}

}  // namespace ulpfuzz
