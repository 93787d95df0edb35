// Lists the commands. Each has one file, with its own options struct.
#pragma once

#include "engine/cli/host.h"
#include "engine/cli/options.h"

namespace ulpfuzz {

inline constexpr int kExitClean = 0;
inline constexpr int kExitFindings = 1;
inline constexpr int kExitUsage = 2;
inline constexpr int kExitIncomplete = 3;

struct Invocation;

struct Subcommand {
  // Where the words of a user's script begin, for a command that takes one.
  enum class Script : std::uint8_t { kNone, kAfterOptions, kAfterDashes };

  // The name of a nested command, such as "describe check", has two words.
  std::string name;
  std::string help;
  FlagList flags;
  // Returns the exit status, or throws UserError, EnvironmentError or Interrupted.
  int (*run)(Invocation&) = nullptr;
  // The error for a missing positional argument.
  std::string needs;
  Script script = Script::kNone;
};

template <class Options>
Subcommand subcommand(const char* name, int (*run)(Invocation&), const char* help, const char* needs = "",
                      Subcommand::Script script = Subcommand::Script::kNone) {
  FlagList flags;
  [[maybe_unused]] const Options defaults{{nullptr, &flags}};
  return {name, help, flags, run, needs, script};
}

// Holds what a command was given, before it is parsed into the command's options.
struct Invocation {
  const Subcommand& command;
  const Host& host;
  // The values from flags and from a campaign file. A resume adds the stored ones.
  Settings settings;
  std::optional<std::vector<std::string>> script_words;

  [[nodiscard]] OptionReader reader() const { return {&settings}; }
};

Subcommand fuzz_command();
Subcommand diff_command();
Subcommand judge_command();
Subcommand explain_command();
Subcommand check_command();
Subcommand grade_command();
Subcommand report_command();
Subcommand sweep_command();
Subcommand replay_command();
Subcommand apis_command();
Subcommand describe_check_command();
Subcommand describe_infer_command();
Subcommand doctor_command();

}  // namespace ulpfuzz
