// Runs another program to its end.
#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace ulpfuzz {

// This process's variables, with some set and some removed, each as NAME=VALUE.
std::vector<std::string> environment_with(const std::map<std::string, std::string>& added,
                                          const std::vector<std::string>& removed = {});
// The list that posix_spawn takes. It points into `strings`.
std::vector<char*> pointers_to(std::vector<std::string>& strings);

// Empty where it is unset.
std::string variable(const char* name);
bool is_program(const std::filesystem::path& path);
// The first of these programs in the first folder of the PATH that has one.
std::optional<std::filesystem::path> on_path(const std::vector<std::string>& names);
// "SIGSEGV".
std::string signal_name(int number);

struct Command {
  // The first is looked up on the PATH.
  std::vector<std::string> words;
  // With none, both of its streams go to this process's standard error.
  std::filesystem::path output;
  bool keeps_errors = false;
  std::map<std::string, std::string> environment;
  std::chrono::seconds patience{600};
  // Called every few milliseconds while it runs.
  std::function<void()> meanwhile;
};

// The exit status, or 128 and the signal. Past its patience it is killed, with its children. Empty where
// it could not start. Throws Interrupted after Ctrl-C, unless that came before the start.
std::optional<int> run_to_end(Command command);

}  // namespace ulpfuzz
