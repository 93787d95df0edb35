// The command line.
#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "engine/app/commands.h"
#include "engine/call/error.h"
#include "engine/call/interrupt.h"

namespace ulpfuzz {
namespace {

class CommandLine {
 public:
  CommandLine() {
    app_.set_version_flag("--version", "ulpfuzz " ULPFUZZ_VERSION);
    app_.footer("Exit status: 0 nothing at a failing rank, 1 findings, 2 bad usage, 3 could not do it.");
    app_.allow_extras();
    app_.require_subcommand(0, 1);

    fuzz_ =
        command(app_, "fuzz", "What is wrong in this library, on these devices and versions?",
                {"target",       "api",       "dtype",   "time",         "calls",          "seed",   "jobs",
                 "max-elements", "max-steps", "oracle",  "feedback",     "coverage",       "large",  "memory",
                 "sass",         "out",       "fail-on", "descriptions", "described-only", "timeout"});
    sweep_ = command(
        app_, "sweep", "What is the worst error of this function over every input?",
        {"target", "dtype", "samples", "range", "seed", "jobs", "out", "fail-on", "descriptions", "timeout"});
    sweep_->add_option("api", subject_, "An elementwise function of one or two tensors")->type_name("API");
    replay_ = command(app_, "replay", "Do a campaign's findings fail on these other targets?",
                      {"target", "oracle", "out", "fail-on", "descriptions", "timeout"});
    replay_->add_option("what", subject_, "A campaign's folder, or one finding's file")
        ->type_name("DIR|FINDING");
    replay_->add_flag("--sanitize", switched_, "Also run each under compute-sanitizer on the CUDA targets");
    apis_ = command(app_, "apis", "What can be tested, and how strictly?",
                    {"target", "api", "descriptions", "described-only"});
    apis_->add_flag("--json", switched_, "Print JSON");
    describe_ = app_.add_subcommand("describe", "Is my description sound? Draft one for me.");
    check_ = command(*describe_, "check",
                     "Try a description file: sample calls, share accepted, worst error over bound",
                     {"target", "api", "dtype", "calls", "seed", "max-elements", "descriptions", "timeout"});
    check_->add_option("file", subject_, "A description file")->type_name("FILE");
    infer_ = command(*describe_, "infer",
                     "Learn an API's arguments by experiment, and print them as a description",
                     {"target", "timeout"});
    infer_->add_option("api", subject_, "A dotted name")->type_name("API");
    doctor_ = command(app_, "doctor", "Does everything work on this host, and if not, why?",
                      {"target", "out", "descriptions", "timeout"});
    doctor_->add_flag("--gpu", switched_,
                      "Also run the GPU checklist on each target; --out saves what it saw");
  }

  int run(int count, char** arguments) {
    try {
      app_.parse(count, arguments);
    } catch (const CLI::Success& request) {
      return app_.exit(request);
    } catch (const CLI::ParseError& error) {
      throw UserError(fmt::format("{}; see --help", one_line(error.what())));
    }
    refuse_extras(app_);
    const Options options = read_options();
    if (*fuzz_) return fuzz_command(options);
    if (*apis_) return apis_command(options, switched_);
    if (*doctor_) return doctor_command(options, switched_);
    if (*sweep_ && subject_.empty())
      throw UserError("sweep needs an API; name one, as in 'sweep torch.exp --dtype float32'");
    if (*sweep_) return sweep_command(options, subject_);
    if (*infer_ && subject_.empty())
      throw UserError("describe infer needs an API; name one, as in 'describe infer torch.special.zeta'");
    if (*infer_) return describe_infer_command(options, subject_);
    if (!*replay_ && !*check_)
      throw UserError(fmt::format("name a command: {}; see --help",
                                  fmt::join(commands_of(*describe_ ? *describe_ : app_), ", ")));
    if (subject_.empty())
      throw UserError(*replay_ ? "replay needs a campaign's folder or a finding; name one"
                               : "describe check needs a description file; name one");
    return *replay_ ? replay_command(options, subject_, switched_)
                    : describe_check_command(options, subject_);
  }

 private:
  CLI::App* command(CLI::App& parent, const std::string& name, const std::string& help,
                    const std::set<std::string_view>& names) {
    CLI::App* made = parent.add_subcommand(name, help);
    for (const OptionKind& kind : option_kinds()) {
      if (!names.contains(kind.name)) continue;
      if (kind.value_name.empty()) {
        made->add_flag_callback(
            fmt::format("--{}", kind.name), [this, &kind] { given_[kind.name] = {"true"}; },
            std::string(kind.help));
        continue;
      }
      made->add_option(fmt::format("--{}", kind.name), given_[kind.name], std::string(kind.help))
          ->type_name(std::string(kind.value_name))
          ->allow_extra_args(false);
    }
    made->add_option("--config", config_, "A TOML file with these options as keys; flags win")
        ->type_name("FILE");
    return made;
  }

  static std::vector<std::string> commands_of(const CLI::App& app) {
    std::vector<std::string> names;
    for (const CLI::App* each : app.get_subcommands({})) names.push_back(each->get_name());
    return names;
  }

  static void refuse_extras(const CLI::App& app) {
    for (const std::string& extra : app.remaining()) {
      const std::string word = one_line(extra.substr(0, extra.find('=')), 60);
      std::vector<std::string> known = commands_of(app);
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

  Options read_options() {
    Options options;
    if (!config_.empty()) read_campaign_file(config_, options);
    for (const OptionKind& kind : option_kinds()) {
      try {
        if (!given_[kind.name].empty()) kind.set(options, given_[kind.name]);
      } catch (const UserError& error) {
        throw UserError(fmt::format("--{}: {}", kind.name, error.what()));
      }
    }
    return options;
  }

  CLI::App app_{"A fuzzer and oracle engine for deep-learning libraries.", "ulpfuzz"};
  CLI::App* fuzz_;
  CLI::App* sweep_;
  CLI::App* replay_;
  CLI::App* apis_;
  CLI::App* describe_;
  CLI::App* check_;
  CLI::App* infer_;
  CLI::App* doctor_;
  std::map<std::string_view, std::vector<std::string>> given_;
  std::string config_;
  // The chosen command's one positional argument, and its one switch.
  std::string subject_;
  bool switched_ = false;
};

int complain(const char* message, int status) {
  std::fflush(stdout);
  std::fprintf(stderr, "ulpfuzz: %s\n", message);
  return status;
}

}  // namespace
}  // namespace ulpfuzz

int main(int count, char** arguments) {
  using namespace ulpfuzz;
  try {
    catch_interrupts();
    return CommandLine().run(count, arguments);
  } catch (const UserError& error) {
    return complain(error.what(), kExitUsage);
  } catch (const Interrupted&) {
    return complain("interrupted", kExitUnable);
  } catch (const std::exception& error) {
    return complain(error.what(), kExitUnable);
  }
}
