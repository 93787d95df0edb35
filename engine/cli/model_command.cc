#include "engine/cli/model_command.h"

#include <random>

#include "core/base/error.h"
#include "core/base/file.h"
#include "engine/cli/libraries.h"
#include "engine/cli/reporter.h"
#include "engine/model/grading.h"
#include "engine/model/model_search.h"
#include "engine/report/model_search_text.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

using model::Steer;

constexpr double kModelSeconds = 60;
constexpr std::int64_t kUsualMutants = 20;
constexpr double kProgressSeconds = 0.2;
constexpr std::uintmax_t kMostModelFileBytes = std::uintmax_t{1} << 32U;

model::Steering parse_steering(const FlagValues& values) {
  std::vector<std::string> names(model::kSteerNames.begin(), model::kSteerNames.end());
  names.insert(names.end(), {"all", "none"});
  model::Steering steering;
  for (const std::size_t chosen : positions_of(values, names)) {
    for (std::size_t i = 0; i < model::kSteerNames.size(); ++i) {
      if (chosen == i || names[chosen] == "all") steering.insert(static_cast<Steer>(i));
    }
  }
  return steering;
}

// The words are checked again once it is known which search they are for.
FlagValues parse_either_feedback(const FlagValues& values) {
  try {
    parse_steering(values);
  } catch (const UserError& of_model) {
    try {
      parse_signals(values);
    } catch (const UserError& of_library) {
      const bool is_near = std::string_view(of_model.what()).find("did you mean") != std::string_view::npos;
      throw UserError(is_near ? of_model.what() : of_library.what());
    }
  }
  return values;
}

std::string parse_test_command(const std::string& text) {
  if (trimmed_lower(text).empty()) throw UserError("the command is empty; give one, as in 'pytest -q'");
  require_utf8(text, "the command");
  return text;
}

const Flag kModelFlag("model", "FILE.py:FUNC", kFixed, as_text,
                      "Search the inputs of this module, class, factory or function, and no library");
const Flag kModelArgsFlag("args", "SPEC", kFixed, as_text,
                          "With --model: its arguments, as in 'ids: int64[B,16] < 1000, x: float32[B,8]'");
const Flag kModelSizeFlag("size", "NAME=LOW:HIGH[:STEP]", kFixed, as_texts,
                          "With --model: only these values of a size in --args");
const Flag kModelRangeFlag("range", "LOW:HIGH", kFixed, parse_ranges,
                           "With --model: the range of every float input, or as NAME=LOW:HIGH of one input");
const Flag kGradOfFlag(
    "grad-of", "NAME", kFixed, as_texts,
    "With --model: judge the gradients of weights (the default), of this input, or of none");
const Flag kImageFlag("image", "NAME", kFixed, as_texts,
                      "With --model: transform this input as an image too");
const Flag kExamplesFlag("examples", "FILE.py:FUNC", kFixed, as_text,
                         "With --model: start from these inputs, a list or a function that returns one");
const Flag kSaveExamplesFlag("save-examples", "", kFixed, parse_switch,
                             "Let a reproducer hold an input that was made from --examples");
const Flag kMutateFlag("mutate", "", kFixed, parse_switch,
                       "With --model: also compare the targets on mutants of its weights and layers");
const Flag kTestsFlag("tests", "COMMAND", kFixed, parse_test_command,
                      "With --model: plant faults in it, and say which of them this command misses");
const Flag kMutantsFlag("mutants", "N", kFixed, parse_count<1'000'000>,
                        "How many faults --tests plants (default: 20)");
const Flag kMaxFindingsFlag("max-findings", "N", kFixed, parse_count<1'000'000>,
                            "With --model: stop after this many findings");
const Flag kModelPathFlag("path", "DIR", kFixed, as_texts,
                          "With --model: a folder in which workers look for modules");
const Flag kSteeringFlag("feedback", "SIGNALS", kFixed, parse_steering, "");
const std::string kEitherFeedbackHelp =
    kFeedbackFlag.help +
    ". With --model: some of margins, gradients, activations and error (default: all but activations)";
const Flag kEitherFeedbackFlag("feedback", "SIGNALS", kFixed, parse_either_feedback,
                               kEitherFeedbackHelp.c_str());

// Only `fuzz --model` takes these.
struct ModelOnlyOptions {
  OptionReader read;
  std::string model = read(kModelFlag);
  std::string arguments = read(kModelArgsFlag);
  std::vector<std::string> sizes = read(kModelSizeFlag);
  std::vector<NamedRange> ranges = read(kModelRangeFlag);
  std::optional<FlagValues> gradients_of = read.find(kGradOfFlag);
  std::vector<std::string> images = read(kImageFlag);
  std::optional<std::string> examples = read.find(kExamplesFlag);
  bool saves_examples = read(kSaveExamplesFlag);
  bool mutates = read(kMutateFlag);
  std::optional<std::string> tests = read.find(kTestsFlag);
  std::optional<std::int64_t> mutants = read.find(kMutantsFlag);
  std::optional<std::int64_t> most_findings = read.find(kMaxFindingsFlag);
  std::vector<std::string> folders = read(kModelPathFlag);
};

struct ModelOptions {
  OptionReader read;
  ModelOnlyOptions own{read};
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::optional<double> seconds = read.find(kTimeFlag);
  std::optional<std::int64_t> calls = read.find(kCallsFlag);
  std::uint64_t seed = read(kSeedFlag, std::random_device{}());
  // One search runs at a time. Scripts give `--jobs 1` beside a seed, so the flag is accepted.
  std::optional<std::int64_t> jobs = read.find(kJobsFlag);
  model::Steering steering = read(kSteeringFlag, {Steer::kMargins, Steer::kGradients, Steer::kError});
  // The user chose the ranges, and so cares about all that lies in them.
  OutputOptions output{read, {Rank::kEdge}};
  LibraryOptions library{read};
};

template <class Options>
FlagList flags_of() {
  return subcommand<Options>("", nullptr, "").flags;
}

model::ModelPlan model_plan(const ModelOptions& options) {
  const ModelOnlyOptions& own = options.own;
  if (own.arguments.empty())
    throw UserError("--model needs --args, as in --args 'ids: int64[2,16] < 1000, x: float32[2,8]'");
  if (own.mutants && !own.tests)
    throw UserError("--mutants counts the faults for --tests; give a test command");
  if (own.tests && (options.targets.size() > 1 || own.mutates))
    throw UserError("--tests grades tests, and compares no targets; give one target, and leave --mutate out");
  if (own.mutates && options.targets.size() < 2)
    throw UserError(
        "--mutate widens a difference between targets; give two, or grade your tests with --tests");
  model::ModelPlan plan{.model = parse_callable(own.model),
                        .arguments = parse_argument_list(own.arguments, own.sizes),
                        .images = own.images,
                        .saves_examples = own.saves_examples,
                        .gradients_of = own.gradients_of,
                        .steering = options.steering,
                        .mutates = own.mutates,
                        .seed = options.seed,
                        .seconds = options.seconds,
                        .calls = options.calls,
                        .most_findings = own.most_findings,
                        .timeout_seconds = options.library.timeout_seconds};
  if (std::ranges::any_of(plan.arguments.arguments, &KernelArgument::is_structured))
    throw UserError("--args: only 'check' draws structured inputs; give such inputs with --examples");
  for (const NamedRange& each : own.ranges) plan.ranges.push_back({each.name, each.low, each.high});
  if (own.examples) plan.examples = parse_callable(*own.examples);
  if (!plan.seconds && !plan.calls && !own.tests) plan.seconds = kModelSeconds;
  model::space_of(plan);
  return plan;
}

Library library_for(const model::ModelPlan& plan, const ModelOptions& options, const Host& host) {
  const auto able = std::ranges::find_if(
      all_dialects(), [](const Dialect& each) { return model::runs_models(each.library); });
  const std::string usual = able == all_dialects().end() ? "" : able->library;
  const auto refuse = [&](const std::string& library) {
    throw UserError(
        fmt::format("--model runs models of {}, and not yet of {}; search one of its functions with 'check'",
                    usual, library));
  };
  const std::filesystem::path file = options.own.model.substr(0, options.own.model.find(':'));
  if (std::error_code missing; std::filesystem::is_regular_file(file, missing)) {
    const std::string imported = library_of_script(read_text(file, kMostModelFileBytes));
    const auto dialect = std::ranges::find(all_dialects(), imported, &Dialect::library);
    // A file may import NumPy for its data, and its model from elsewhere.
    if (dialect != all_dialects().end() && !model::runs_models(imported) &&
        dialect->transforms.has("gradient_of"))
      refuse(imported);
  }
  for (const TargetSpec& target : options.targets) {
    if (!model::runs_models(target.library)) refuse(target.library);
  }
  Library library = load_library(options.targets, usual, options.library, host);
  // A second target would turn the search into a comparison that nobody asked for.
  library.default_gpu.reset();
  library.allows_casts = true;
  library.request.watches_library = false;
  std::vector<std::string>& folders = library.request.folders;
  for (const std::string& each : options.own.folders)
    folders.push_back(std::filesystem::absolute(each.empty() ? "." : each));
  for (const std::string& each : {plan.examples ? plan.examples->folder : "", plan.model.folder}) {
    if (!each.empty() && std::ranges::count(folders, each) == 0) folders.push_back(each);
  }
  return library;
}

}  // namespace

Subcommand with_model_search(Subcommand fuzz) {
  std::ranges::replace(fuzz.flags, static_cast<const FlagInfo*>(&kFeedbackFlag), &kEitherFeedbackFlag);
  std::ranges::copy(flags_of<ModelOnlyOptions>(), std::back_inserter(fuzz.flags));
  return fuzz;
}

bool is_about_model(const Invocation& invocation) {
  const bool has_model = invocation.reader().has(kModelFlag);
  const FlagList own = has_model ? flags_of<ModelOptions>() : flags_of<ModelOnlyOptions>();
  for (const auto& [name, values] : invocation.settings) {
    const bool is_own = std::ranges::count(own, name, &FlagInfo::name) > 0;
    if (is_own && !has_model)
      throw UserError(fmt::format("--{} describes a model; name one with --model", name));
    if (!is_own && has_model && name != "config")
      throw UserError(fmt::format("--{} is for the search of a library; leave it out with --model", name));
  }
  try {
    const FlagInfo& feedback = has_model ? static_cast<const FlagInfo&>(kSteeringFlag) : kFeedbackFlag;
    if (invocation.reader().has(feedback)) feedback.validate(invocation.settings.at(feedback.name));
  } catch (const UserError& error) {
    throw UserError(fmt::format("--feedback: {}", error.what()));
  }
  return has_model;
}

int run_model_search(Invocation& invocation) {
  const ModelOptions options{invocation.reader()};
  const Host& host = invocation.host;
  const model::ModelPlan plan = model_plan(options);
  OutputFolder folder(options.output.folder, options.output.gate);
  const Library library = library_for(plan, options, host);
  const Reporter reporter(options.output, host, options.library.descriptions);
  const TargetPool pool = start_targets(library, host);

  std::optional<Progress> progress;
  double shown_at = 0;
  model::Session session(plan, pool, library.dialect(), [&](const Results& so_far, bool has_news) {
    if (!has_news && so_far.seconds < shown_at + kProgressSeconds) return;
    shown_at = so_far.seconds;
    Results interim = so_far;
    reporter.mark_known(interim);
    interim.add_gap(unfinished_run());
    // A finding may have got worse since its reproducer was written.
    std::error_code missing;
    if (has_news)
      std::filesystem::remove(folder.path() / "findings" / (so_far.findings.back().id + ".py"), missing);
    if (has_news) folder.write(interim);
    if (progress) progress->show(interim);
  });
  if (options.own.tests && (!session.facts.is_module || session.facts.faults.empty()))
    throw UserError(
        fmt::format("--tests plants faults in layers and weights, and {} is no module that has any; name the "
                    "module that the tests run",
                    plan.model.function));
  folder.create();
  if (host.is_command_line()) progress.emplace(std::vector<Finding>{});
  if (options.own.tests) {
    model::grade_tests(session, *options.own.tests, options.own.mutants.value_or(kUsualMutants));
  } else {
    model::search_model(session);
  }
  progress.reset();
  Results& results = session.results;
  reporter.finish(results, {});
  if (session.has_enough_findings() && outcome_of(results, options.output.gate) != RunOutcome::kFail)
    results.add_gap({kWholeRun, "--max-findings ended the run, at findings that do not fail it"});
  folder.write(results);
  host.print(model_search_text(results, folder.path().string()));
  return reporter.conclude(results);
}

}  // namespace ulpfuzz
