// Describes the program that runs a command: the command line, or the Python package.
#pragma once

#include <fmt/format.h>

#include <cstdio>
#include <string>

namespace ulpfuzz {

struct Host {
  // The Python for a target that names no environment. Empty means the one on the PATH.
  std::string python;
  // If set, this takes what a command would print, and no progress is shown.
  std::string* transcript = nullptr;

  [[nodiscard]] bool is_command_line() const { return transcript == nullptr; }
  void print(const std::string& text) const {
    if (is_command_line()) return fmt::print("{}", text);
    *transcript += text;
  }
  void warn(const std::string& line) const {
    if (!is_command_line()) return print(fmt::format("Warning: {}\n", line));
    // Without this, the warning could break a line in a log that has both streams.
    std::fflush(stdout);
    fmt::print(stderr, "Warning: {}\n", line);
  }
};

}  // namespace ulpfuzz
