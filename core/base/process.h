// Starts other programs.
#pragma once

#include <fcntl.h>

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ulpfuzz {

// Returns this process's variables as NAME=VALUE, with some set and some removed.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& added,
                                          const std::vector<std::string>& removed = {});
// Returns a null-terminated list like `argv`, which points into `strings`.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

// Returns an environment variable, or empty text if it is unset.
std::string variable(const char* name);
bool is_program(const std::filesystem::path& path);
// Searches each folder of the PATH in turn for any of these programs.
std::optional<std::filesystem::path> on_path(const std::vector<std::string>& names);
// Returns a name such as "SIGSEGV".
std::string signal_name(int number);

// Gives a child one descriptor: `file` opened with `flags` if a file is named, and otherwise a copy of
// `source`.
struct Redirection {
  int descriptor = 0;
  std::filesystem::path file;
  int flags = O_RDONLY;
  int source = -1;
};

// A child that leads its own process group, which keeps the terminal's Ctrl-C from looking like a crash. The
// kernel kills the whole group when this object or this process ends, however that happens.
class ChildProcess {
 public:
  // Looks the first word up on the PATH. Standard input is empty. Throws EnvironmentError if it has no pipe.
  ChildProcess(std::vector<std::string> words, std::vector<std::string> environment,
               const std::vector<Redirection>& redirections);
  ChildProcess(const ChildProcess&) = delete;
  ChildProcess& operator=(const ChildProcess&) = delete;
  ~ChildProcess();

  // Returns the errno that kept the child from starting, or 0.
  [[nodiscard]] int failure() const { return failure_; }
  [[nodiscard]] pid_t id() const { return id_; }

 private:
  int near_end_ = -1;
  int far_end_ = -1;
  int failure_ = 0;
  pid_t id_ = -1;
};

struct Command {
  // The first word is looked up on the PATH.
  std::vector<std::string> words;
  // If this is empty, both of the program's streams go to this process's standard error.
  std::filesystem::path output;
  bool keeps_errors = false;
  std::map<std::string, std::string> environment;
  std::chrono::seconds timeout{600};
  // This is called every few milliseconds while the program runs.
  std::function<void()> meanwhile;
};

// Returns the exit status, 128 plus the signal, or nothing if the program could not start. At the timeout, it
// kills the program and its children. Throws Interrupted if Ctrl-C comes while the program runs.
std::optional<int> run_to_end(Command command);

}  // namespace ulpfuzz
