#include "engine/cli/command_line.h"

#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <sstream>

#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/folder.h"
#include "engine/call/interrupt.h"
#include "engine/call/process.h"
#include "engine/cli/campaign_file.h"
#include "engine/cli/script_words.h"
#include "engine/report/junit.h"

namespace ulpfuzz {
namespace {

class CommandLine {
 public:
  explicit CommandLine(const Host& host) : host_(host) {
    app_.set_version_flag("--version", "ulpfuzz " ULPFUZZ_VERSION);
    app_.footer("Exit status: 0 pass, 1 fail, 2 bad usage, 3 incomplete.");
    app_.allow_extras();
    app_.require_subcommand(0, 1);

    fuzz_ = command(
        app_, "fuzz", "What is wrong in this library, on these devices and versions?",
        {"target",       "api",       "dtype",       "time",         "calls",          "seed",    "jobs",
         "max-elements", "max-steps", "oracle",      "feedback",     "coverage",       "large",   "memory",
         "sass",         "out",       "fail-on",     "descriptions", "described-only", "timeout", "import",
         "known",        "junit",     "save-corpus", "resume",       "shard",          "cluster"});

    diff_ =
        command(app_, "diff",
                "What gets worse, or better, if I upgrade? With '-- SCRIPT ARGS', for that script's calls",
                {"api",       "dtype",  "time",     "calls", "seed",    "jobs",         "max-elements",
                 "max-steps", "oracle", "feedback", "out",   "fail-on", "descriptions", "described-only",
                 "timeout",   "import", "known",    "junit", "resume",  "shard"});
    diff_->add_option("old", comparison_.old_side, "The target that you have, such as torch@.venv")
        ->type_name("OLD");
    diff_->add_option("new", comparison_.new_side, "The one to compare with it, such as torch@2.14.1")
        ->type_name("NEW");
    diff_->add_flag("--keep-values", comparison_.keeps_values,
                    "Store the script's tensor values, and run those instead of stand-ins");
    diff_->add_flag("--record-only", comparison_.records_only,
                    "Only write recording.jsonl, to compare on another host");
    diff_->add_option("--record-on", comparison_.record_on, "The target whose Python runs the script")
        ->type_name("SPEC");
    diff_
        ->add_option("--recording", comparison_.recording,
                     "Compare the calls of a recording that was made earlier")
        ->type_name("FILE");

    judge_ = command(
        app_, "judge", "Is this result a bug or just rounding? Takes SCRIPT ARGS, -m MODULE ARGS, or -c CODE",
        {"target", "time", "out", "fail-on", "descriptions", "timeout", "import", "known", "junit"});
    judge_->add_option("-c", code_, "Python code to run in the place of a script")->type_name("CODE");

    check_ = command(
        app_, "check", "Is my own kernel right?",
        {"like",         "ref",     "args",     "size",     "range", "contiguous", "writes", "grad",
         "replay",       "path",    "target",   "dtype",    "time",  "calls",      "seed",   "jobs",
         "max-elements", "oracle",  "feedback", "coverage", "large", "memory",     "out",    "fail-on",
         "descriptions", "timeout", "import",   "known",    "junit", "resume"});
    check_->add_option("kernel", subject_, "Your function, in a file or in an installed package")
        ->type_name("FILE.py:FUNC");

    report_ = command(app_, "report", "Show, merge or export results.", {"out", "known", "junit", "fail-on"});
    report_->add_option("folders", reporting_.folders, "Output folders, which are merged")->type_name("DIR");
    report_
        ->add_option("--issue", reporting_.issue,
                     "Draft an upstream report of this finding; nothing is filed")
        ->type_name("ID");
    report_
        ->add_option("--write-known", reporting_.known_file, "Add the findings to this known-findings file")
        ->type_name("FILE");
    sweep_ = command(app_, "sweep", "What is the worst error of this function over every input?",
                     {"target", "dtype", "samples", "range", "seed", "jobs", "out", "fail-on", "descriptions",
                      "timeout", "import", "known", "junit"});
    sweep_->add_option("api", subject_, "An elementwise function of one or two tensors")->type_name("API");
    replay_ = command(
        app_, "replay", "Do these cases fail on these other targets? Since which version?",
        {"target", "oracle", "out", "fail-on", "descriptions", "timeout", "import", "known", "junit"});
    replay_->add_option("what", subject_, "A campaign's folder, one finding's file, or a corpus.jsonl")
        ->type_name("DIR|FINDING");
    replay_->add_flag("--sanitize", switched_, "Also run each under compute-sanitizer on the CUDA targets");
    apis_ = command(app_, "apis", "What can be tested, and how strictly?",
                    {"target", "api", "descriptions", "described-only", "import"});
    apis_->add_flag("--json", switched_, "Print JSON");
    describe_ = app_.add_subcommand("describe", "Is my description sound? Draft one for me.");
    describe_check_ = command(
        *describe_, "check", "Try a description file: sample calls, share accepted, worst error over bound",
        {"target", "api", "dtype", "calls", "seed", "max-elements", "descriptions", "timeout", "import"});
    describe_check_->add_option("file", subject_, "A description file")->type_name("FILE");
    infer_ = command(*describe_, "infer",
                     "Learn an API's arguments by experiment, and print them as a description",
                     {"target", "timeout", "import"});
    infer_->add_option("api", subject_, "A dotted name")->type_name("API");
    doctor_ = command(app_, "doctor", "Does everything work on this host, and if not, why?",
                      {"target", "out", "descriptions", "timeout", "import"});
    doctor_->add_flag("--gpu", switched_,
                      "Also run the GPU checklist on each target; --out saves what it saw");
  }

  int run(int count, char** arguments) {
    try {
      return parse_and_dispatch(count, arguments);
    } catch (const std::exception& error) {
      replace_junit(error.what());
      throw;
    } catch (const Interrupted&) {
      replace_junit("interrupted");
      throw;
    }
  }

 private:
  int parse_and_dispatch(int count, char** arguments) {
    try {
      app_.parse(take_script(count, arguments), arguments);
    } catch (const CLI::Success& request) {
      std::ostringstream text;
      const int status = app_.exit(request, text);
      fmt::print("{}", text.str());
      return status;
    } catch (const CLI::ParseError& error) {
      throw UserError(fmt::format("{}; see --help", one_line(error.what())));
    }
    refuse_extras(app_);
    read_options();
    refuse_junit_over_input();
    return dispatch(options_);
  }

  // Flags count too, since an error may come before they are read.
  void refuse_junit_over_input() {
    if (!options_.junit) return;
    std::vector<std::filesystem::path> inputs = {config_, subject_, subject_.substr(0, subject_.rfind(':')),
                                                 comparison_.recording, reporting_.known_file};
    if (script_words_ && !script_words_->empty()) inputs.emplace_back(script_words_->front());
    for (const char* name : {"known", "descriptions"}) {
      std::ranges::copy(given_[name], std::back_inserter(inputs));
      if (options_.given.contains(name)) std::ranges::copy(options_.given[name], std::back_inserter(inputs));
    }
    std::error_code missing;
    const std::filesystem::path junit = weakly_canonical(absolute(*options_.junit, missing), missing);
    for (const std::filesystem::path& input : inputs) {
      if (input.empty() || is_other(input, missing)) continue;
      if (equivalent(input, junit, missing) || weakly_canonical(absolute(input), missing) == junit)
        throw UserError(fmt::format(
            "--junit: {} is another of the command's files, and would be lost; name a file of its own",
            one_line(input.string())));
    }
    refuse_other_than_junit(*options_.junit);
  }

  // An earlier run's file would pass for this one's. The error that ended the run is the one to show.
  void replace_junit(std::string_view message) {
    if (!given_["junit"].empty()) options_.junit = expand_home(given_["junit"].back());
    try {
      refuse_junit_over_input();
      if (options_.junit) write_junit(*options_.junit, junit_error_xml(message));
    } catch (const std::runtime_error&) {
      return;
    }
  }

  // What follows a script's name is the script's, as it is for Python. Returns how many words are left.
  int take_script(int count, char** arguments) {
    const std::vector<std::string> words(arguments, arguments + count);
    if (count < 2 || (words[1] != "judge" && words[1] != "diff")) return count;
    int own = 2;
    for (; own < count && words[own] != "--" && words[own] != "-m" &&
           (words[1] == "diff" || words[own].starts_with('-'));
         ++own) {
      const CLI::Option* option = judge_->get_option_no_throw(words[own]);
      if (words[1] == "judge" && option != nullptr && option->get_expected_min() > 0) ++own;
    }
    if (own >= count) return count;
    script_words_.emplace(words.begin() + own + (words[own] == "--" ? 1 : 0), words.end());
    return own;
  }

  UserScript script() {
    std::vector<std::string> words = script_words_.value_or(std::vector<std::string>{});
    if (!code_.empty()) words.insert(words.begin(), {"-c", code_});
    if (words.empty())
      throw UserError(*judge_ ? "judge needs a script, -m MODULE or -c CODE; give one"
                              : "there is no script after '--'; name one");
    return script_in(std::move(words), options_);
  }

  int dispatch(Options& options) {
    if (*judge_) {
      const UserScript judged = script();
      return judge_command(options, judged);
    }
    if (*diff_ && comparison_.new_side.empty())
      throw UserError("diff needs two targets; name them, as in 'diff torch@2.5.1 torch@2.14.1'");
    if (*diff_ && script_words_) comparison_.script = script();
    if (comparison_.script) require_utf8(options.out.value_or(""), "the folder");
    if (!comparison_.recording.empty()) {
      const std::filesystem::path values = absolute(values_beside(comparison_.recording));
      refuse_links_out(values.parent_path(), {values.filename()});
    }
    if (*diff_) return diff_command(options, comparison_);
    if (*report_ && reporting_.folders.empty()) throw UserError("report needs an output folder; name one");
    if (*report_) return report_command(options, reporting_);
    if (*check_ && subject_.empty())
      throw UserError(
          "check needs a kernel; name one, as in 'check kernels.py:softmax --like torch.softmax'");
    if (*check_) return check_command(options, subject_);
    if (*fuzz_) return fuzz_command(options);
    if (*apis_) return apis_command(options, switched_);
    if (*doctor_) return doctor_command(options, switched_);
    if (*sweep_ && subject_.empty())
      throw UserError("sweep needs an API; name one, as in 'sweep torch.exp --dtype float32'");
    if (*sweep_) return sweep_command(options, subject_);
    if (*infer_ && subject_.empty())
      throw UserError("describe infer needs an API; name one, as in 'describe infer torch.special.zeta'");
    if (*infer_) return describe_infer_command(options, subject_);
    if (!*replay_ && !*describe_check_)
      throw UserError(fmt::format("name a command: {}; see --help",
                                  fmt::join(commands_of(*describe_ ? *describe_ : app_), ", ")));
    if (subject_.empty())
      throw UserError(*replay_ ? "replay needs a campaign's folder or a finding; name one"
                               : "describe check needs a description file; name one");
    return *replay_ ? replay_command(options, subject_, switched_)
                    : describe_check_command(options, subject_);
  }

  CLI::App* command(CLI::App& parent, const std::string& name, const std::string& help,
                    const std::set<std::string_view>& names) {
    CLI::App* made = parent.add_subcommand(name, help);
    CommandOptions& taken = taken_[made] = {&parent == &app_ ? name : parent.get_name() + ' ' + name};
    for (const OptionKind& kind : option_kinds()) {
      // Each of these goes with another option.
      const std::string_view own = kind.name == "trust" ? "resume" : kind.name;
      if (!names.contains(own == "allow-unjudged" ? "fail-on" : own)) continue;
      taken.options.insert(kind.name);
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

  void read_options() {
    options_.host = host_;
    for (std::string* path : {&config_, &subject_, &comparison_.recording, &reporting_.known_file})
      *path = expand_home(*path);
    std::ranges::transform(reporting_.folders, reporting_.folders.begin(), expand_home);
    for (const auto& [app, taken] : taken_) {
      if (config_.empty() || !*app) continue;
      for (const std::string& each : read_campaign_file(config_, taken, taken_[fuzz_], options_))
        options_.warn(each);
    }
    for (const OptionKind& kind : option_kinds()) {
      try {
        if (!given_[kind.name].empty()) give(options_, kind, given_[kind.name]);
      } catch (const UserError& error) {
        throw UserError(fmt::format("--{}: {}", kind.name, error.what()));
      }
    }
  }

  const Host& host_;
  CLI::App app_{"A fuzzer and oracle engine for deep-learning libraries.", "ulpfuzz"};
  CLI::App* fuzz_;
  CLI::App* diff_;
  CLI::App* judge_;
  CLI::App* check_;
  CLI::App* report_;
  CLI::App* sweep_;
  CLI::App* replay_;
  CLI::App* apis_;
  CLI::App* describe_;
  CLI::App* describe_check_;
  CLI::App* infer_;
  CLI::App* doctor_;
  std::map<std::string_view, std::vector<std::string>> given_;
  std::map<const CLI::App*, CommandOptions> taken_;
  std::string config_;
  Options options_;
  // The chosen command's one positional argument, and its one switch.
  std::string subject_;
  bool switched_ = false;
  DiffRequest comparison_;
  ReportRequest reporting_;
  std::string code_;
  std::optional<std::vector<std::string>> script_words_;
};

}  // namespace

int run_command(std::vector<std::string> words, const Host& host) {
  std::vector<char*> arguments = pointers_to(words);
  return CommandLine(host).run(static_cast<int>(words.size()), arguments.data());
}

}  // namespace ulpfuzz
