#include "core/base/process.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "core/base/error.h"
#include "core/base/interrupt.h"

namespace ulpfuzz {

std::vector<std::string> environment_with(const std::map<std::string, std::string>& added,
                                          const std::vector<std::string>& removed) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, std::strcspn(*entry, "="));
    if (!added.contains(name) && std::find(removed.begin(), removed.end(), name) == removed.end())
      entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : added) entries.push_back(name + '=' + value);
  return entries;
}

std::vector<char*> pointers_to(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& each : strings) pointers.push_back(each.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

bool is_program(const std::filesystem::path& path) {
  std::error_code missing;
  return is_regular_file(path, missing) && access(path.c_str(), X_OK) == 0;
}

std::optional<std::filesystem::path> on_path(const std::vector<std::string>& names) {
  std::istringstream folders(variable("PATH"));
  for (std::string folder; std::getline(folders, folder, ':');) {
    for (const std::string& name : names) {
      const std::filesystem::path program = std::filesystem::path(folder) / name;
      if (!folder.empty() && is_program(program)) return absolute(program);
    }
  }
  return std::nullopt;
}

std::string signal_name(int number) {
  const char* name = sigabbrev_np(number);
  return name == nullptr ? "signal " + std::to_string(number) : std::string("SIG") + name;
}

ChildProcess::ChildProcess(std::vector<std::string> words, std::vector<std::string> environment,
                           const std::vector<Redirection>& redirections) {
  // The pipe's descriptor must not be one that a redirection replaces.
  constexpr int kLowestFree = 10;
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0)
    throw EnvironmentError(std::string("cannot create a pipe: ") + std::strerror(errno));
  near_end_ = ends[1];
  far_end_ = fcntl(ends[0], F_DUPFD_CLOEXEC, kLowestFree);
  close(ends[0]);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const auto& [descriptor, file, flags, source] : redirections) {
    if (file.empty()) posix_spawn_file_actions_adddup2(&actions, source, descriptor);
    if (!file.empty()) posix_spawn_file_actions_addopen(&actions, descriptor, file.c_str(), flags, 0644);
  }
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, far_end_, far_end_);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  failure_ = posix_spawnp(&id_, words.front().c_str(), &actions, &attributes, pointers_to(words).data(),
                          pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure_ != 0) return;

  // When the near end closes, the far end sends the group SIGKILL in the place of SIGIO. This needs no
  // watcher, and it reaches a busy child and the compilers that the child has started.
  fcntl(far_end_, F_SETOWN, -id_);
  fcntl(far_end_, F_SETSIG, SIGKILL);
  fcntl(far_end_, F_SETFL, O_ASYNC);
}

ChildProcess::~ChildProcess() {
  close(near_end_);
  close(far_end_);
}

std::optional<int> run_to_end(Command command) {
  std::vector<Redirection> streams = {
      {STDOUT_FILENO, command.output, O_WRONLY | O_CREAT | O_TRUNC, STDERR_FILENO}};
  if (!command.output.empty())
    streams.push_back({STDERR_FILENO, command.keeps_errors ? "" : "/dev/null", O_WRONLY, STDOUT_FILENO});
  const ChildProcess child(std::move(command.words), environment_with(command.environment), streams);
  if (child.failure() != 0) return std::nullopt;

  const bool was_interrupted = interrupted();
  const auto deadline = std::chrono::steady_clock::now() + command.timeout;
  int status = 0;
  while (waitpid(child.id(), &status, WNOHANG) == 0) {
    if (interrupted() != was_interrupted || std::chrono::steady_clock::now() > deadline)
      kill(-child.id(), SIGKILL);
    if (command.meanwhile) command.meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (interrupted() != was_interrupted) throw Interrupted{};
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace ulpfuzz
