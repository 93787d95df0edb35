#include "engine/cli/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <sstream>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/interrupt.h"
#include "core/base/process.h"
#include "engine/cli/junit_file.h"
#include "engine/cli/model_file.h"
#include "engine/cli/settings.h"
#include "engine/report/junit.h"

namespace ulpfuzz {
namespace {

const Flag kConfigFlag("config", "FILE", kCommandLine, as_text,
                       "A TOML file with these options as keys; flags win");

std::vector<std::string> subcommands_of(const CLI::App& app) {
  std::vector<std::string> names;
  for (const CLI::App* each : app.get_subcommands({})) names.push_back(each->get_name());
  return names;
}

void refuse_extras(const CLI::App& app) {
  for (const std::string& extra : app.remaining()) {
    const std::string word = one_line(extra.substr(0, extra.find('=')), 60);
    std::vector<std::string> known = subcommands_of(app);
    if (!word.starts_with('-') && !known.empty())
      throw UserError(fmt::format("there is no command '{}'; {}", word, suggestion(word, known)));
    if (!word.starts_with('-'))
      throw UserError(
          fmt::format("unexpected argument '{}'; repeat a flag for each value, and quote globs", word));
    for (const CLI::Option* option : app.get_options()) known.push_back(option->get_name());
    throw UserError(fmt::format("{} has no option '{}'; {}", app.get_name(), word,
                                suggestion(word, known, "see --help")));
  }
  for (const CLI::App* chosen : app.get_subcommands()) refuse_extras(*chosen);
}

class CommandLine {
 public:
  explicit CommandLine(const Host& host) : host_(host) {
    app_.set_version_flag("--version", "ulpfuzz " ULPFUZZ_VERSION);
    app_.footer("Exit status: 0 pass, 1 fail, 2 bad usage, 3 incomplete.");
    app_.allow_extras();
    app_.require_subcommand(0, 1);
    for (Subcommand& command : commands_) {
      command.flags.push_back(&kConfigFlag);
      const std::size_t space = command.name.find(' ');
      CLI::App& parent = space == std::string::npos ? app_ : describe();
      CLI::App* parser = parsers_[&command] =
          parent.add_subcommand(command.name.substr(space + 1), command.help);
      for (const FlagInfo* flag : command.flags) declare(*flag, *parser);
    }
  }

  int run(std::vector<std::string> words) {
    try {
      return parse_and_run(std::move(words));
    } catch (const std::exception& error) {
      replace_junit(error.what());
      throw;
    } catch (const Interrupted&) {
      replace_junit("interrupted");
      throw;
    }
  }

 private:
  CLI::App& describe() {
    if (describe_ == nullptr)
      describe_ = app_.add_subcommand("describe", "Is my description sound? Draft one for me.");
    return *describe_;
  }

  // CLI11 only collects the words, since campaign files and stored settings need the same parsers.
  void declare(const FlagInfo& flag, CLI::App& parser) {
    const bool is_positional = flag.scope == kPositional;
    const std::string name = (is_positional ? "" : flag.name.size() == 1 ? "-" : "--") + flag.name;
    FlagValues& values = given_[&flag];
    if (flag.value_name.empty()) {
      parser.add_flag_callback(
          name, [&values] { values = {"true"}; }, flag.help);
    } else if (flag.is_key() || flag.repeats) {
      parser.add_option(name, values, flag.help)->type_name(flag.value_name)->allow_extra_args(is_positional);
    } else {
      const auto take = [&values](const std::string& text) { values.assign(text.empty() ? 0 : 1, text); };
      parser.add_option_function<std::string>(name, take, flag.help)->type_name(flag.value_name);
    }
  }

  int parse_and_run(std::vector<std::string> words) {
    take_script(words);
    try {
      app_.parse(static_cast<int>(words.size()), pointers_to(words).data());
    } catch (const CLI::Success& request) {
      std::ostringstream text;
      const int status = app_.exit(request, text);
      fmt::print("{}", text.str());
      return status;
    } catch (const CLI::ParseError& error) {
      throw UserError(fmt::format("{}; see --help", one_line(error.what())));
    }
    refuse_extras(app_);
    const auto command =
        std::ranges::find_if(commands_, [&](const Subcommand& each) { return parsers_[&each]->parsed(); });
    if (command == commands_.end())
      throw UserError(fmt::format("name a command: {}; see --help",
                                  fmt::join(subcommands_of(describe().parsed() ? describe() : app_), ", ")));
    read_settings(invocation_.emplace(Invocation{*command, host_, {}, script_words_}));
    if (const auto junit = invocation_->reader().find(kJunitFlag)) refuse_junit_over(*junit, input_files());
    return command->run(*invocation_);
  }

  // The words after a script's name are the script's, as they are for Python. A model's file takes none, so
  // options may follow it.
  void take_script(std::vector<std::string>& words) {
    const auto command = std::ranges::find(commands_, words.size() > 1 ? words[1] : "", &Subcommand::name);
    if (command == commands_.end() || command->script == Subcommand::Script::kNone) return;
    std::size_t own = 2;
    for (; own < words.size() && words[own] != "--" && words[own] != "-m"; ++own) {
      if (!words[own].starts_with('-')) {
        if (command->script == Subcommand::Script::kAfterOptions || is_model_file(words[own])) break;
        continue;
      }
      const CLI::Option* option = parsers_[&*command]->get_option_no_throw(words[own]);
      if (option != nullptr && option->get_expected_min() > 0) ++own;
    }
    if (own >= words.size()) return;
    script_words_.emplace(std::next(words.begin(), own + (words[own] == "--" ? 1 : 0)), words.end());
    words.resize(own);
    if (script_words_->empty() || !is_model_file(script_words_->front())) return;
    words.insert(words.end(), script_words_->begin() + 1, script_words_->end());
    script_words_->resize(1);
  }

  void read_settings(Invocation& invocation) {
    for (const std::string& file : given_[&kConfigFlag])
      read_campaign_file(expand_home(file), commands_, invocation);
    for (const FlagInfo* flag : invocation.command.flags) {
      if (flag->scope == kPositional && given_[flag].empty()) throw UserError(invocation.command.needs);
    }
    for (const FlagInfo* flag : invocation.command.flags) {
      try {
        if (!given_[flag].empty()) add_setting(invocation.settings, *flag, given_[flag]);
      } catch (const UserError& error) {
        if (flag->scope == kPositional) throw;
        throw UserError(fmt::format("--{}: {}", flag->name, error.what()));
      }
    }
  }

  // This includes the flags' own words, since an error may come before those become settings.
  [[nodiscard]] std::vector<std::filesystem::path> input_files() const {
    std::vector<std::filesystem::path> files;
    if (script_words_ && !script_words_->empty()) files.emplace_back(script_words_->front());
    for (auto [flag, values] : given_) {
      if (!flag->is_path() || flag == &kJunitFlag || flag == &kOutFlag) continue;
      if (invocation_ && invocation_->reader().has(*flag))
        std::ranges::copy(invocation_->settings.at(flag->name), std::back_inserter(values));
      for (const std::string& each : values)
        files.insert(files.end(), {each, each.substr(0, each.rfind(':'))});
    }
    return files;
  }

  // An earlier run's file would pass for this one's. The error that ended the run is the one to show.
  void replace_junit(std::string_view message) {
    try {
      auto junit = invocation_ ? invocation_->reader().find(kJunitFlag) : std::nullopt;
      if (!given_[&kJunitFlag].empty()) junit = expand_home(given_[&kJunitFlag].back());
      if (!junit) return;
      refuse_junit_over(*junit, input_files());
      write_junit(*junit, junit_error_xml(message));
    } catch (const std::runtime_error&) {
      return;
    }
  }

  const Host& host_;
  std::vector<Subcommand> commands_ = {
      fuzz_command(),           diff_command(),           judge_command(), explain_command(), check_command(),
      grade_command(),          report_command(),         sweep_command(), replay_command(),  apis_command(),
      describe_check_command(), describe_infer_command(), doctor_command()};
  CLI::App app_{"A fuzzer and oracle engine for deep-learning libraries.", "ulpfuzz"};
  CLI::App* describe_ = nullptr;
  std::map<const Subcommand*, CLI::App*> parsers_;
  std::map<const FlagInfo*, FlagValues> given_;
  std::optional<std::vector<std::string>> script_words_;
  std::optional<Invocation> invocation_;
};

}  // namespace

int run_command(std::vector<std::string> words, const Host& host) {
  return CommandLine(host).run(std::move(words));
}

}  // namespace ulpfuzz
