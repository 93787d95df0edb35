#include "engine/call/process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <sstream>
#include <thread>

#include "engine/call/interrupt.h"
#include "engine/call/lifeline.h"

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

std::optional<int> run_to_end(Command command) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  if (command.output.empty()) {
    posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  } else {
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, command.output.c_str(),
                                     O_WRONLY | O_CREAT | O_TRUNC, 0644);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (command.keeps_errors) posix_spawn_file_actions_adddup2(&actions, STDOUT_FILENO, STDERR_FILENO);
  }
  const Lifeline lifeline(actions);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  std::vector<std::string> environment = environment_with(command.environment);
  pid_t child = 0;
  const int failure = posix_spawnp(&child, command.words.front().c_str(), &actions, &attributes,
                                   pointers_to(command.words).data(), pointers_to(environment).data());
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (failure != 0) return std::nullopt;
  lifeline.tie(child);

  const bool was_interrupted = interrupted();
  const auto deadline = std::chrono::steady_clock::now() + command.patience;
  int status = 0;
  while (waitpid(child, &status, WNOHANG) == 0) {
    if (interrupted() != was_interrupted || std::chrono::steady_clock::now() > deadline)
      kill(-child, SIGKILL);
    if (command.meanwhile) command.meanwhile();
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  }
  if (interrupted() != was_interrupted) throw Interrupted{};
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace ulpfuzz
