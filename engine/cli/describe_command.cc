#include <fmt/format.h>

#include "core/base/error.h"
#include "core/base/interrupt.h"
#include "core/program/text.h"
#include "engine/cli/api_selection.h"
#include "engine/cli/commands.h"
#include "engine/fuzz/op_source.h"
#include "engine/report/terminal.h"
#include "engine/triage/explain.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kSamples = 2;

const Flag kDescriptionFile("file", "FILE", kPositional, as_text, "A description file");

struct DescribeOptions {
  OptionReader read;
  std::filesystem::path file = read(kDescriptionFile);
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::vector<std::string> apis = read(kApiFlag);
  std::vector<DType> dtypes = read(kDTypeFlag);
  std::int64_t calls = read(kCallsFlag, 400);
  std::uint64_t seed = read(kSeedFlag, 1);
  std::int64_t max_elements = read(kMaxElementsFlag, kMostElements);
  LibraryOptions library{read};
};

// Collects what a run of one op's cases says about its description.
struct Survey {
  Tally tally;
  std::vector<std::string> samples;
  Extended worst_ratio = 0;
  std::map<std::string, int> refusals;
  std::map<std::string, bool> was_accepted_by_api;
  std::int64_t failures = 0;
  // This is the failure with the fewest elements.
  std::string failure;
  std::int64_t failure_elements = std::numeric_limits<std::int64_t>::max();

  void take(const TestCase& test, const Evaluation& evaluation, const Dialect& dialect) {
    const std::int64_t valid_before = tally.valid;
    tally.count(evaluation, false);
    was_accepted_by_api[test.binding().api] |= tally.valid > valid_before;
    failures += evaluation.fails() ? 1 : 0;
    if (samples.size() < kSamples) samples.push_back(call_text(test.program, dialect.dtype_prefix));
    for (std::size_t i = 0; i < evaluation.judgements.size(); ++i) {
      if (const auto* raised = std::get_if<Raised>(&evaluation.observations[i])) ++refusals[raised->message];
      if (const auto* unsupported = std::get_if<Unsupported>(&evaluation.observations[i]))
        ++refusals[unsupported->message];
      worst_ratio = std::max(worst_ratio, evaluation.judgements[i].worst_ratio);
      for (const Verdict& verdict : evaluation.judgements[i].verdicts) {
        if (verdict.outcome != Outcome::kFail || test.drawn.elements() >= failure_elements) continue;
        failure = fmt::format("{}, in {}", symptom_text(test, verdict),
                              call_text(test.program, dialect.dtype_prefix));
        failure_elements = test.drawn.elements();
      }
    }
  }

  void print(const Op& op) const {
    fmt::print("{}: {} calls, {} accepted, {} judged, worst error over bound {:.3g}\n", op.name, tally.calls,
               share_text(tally.valid, tally.calls), share_text(tally.judged, tally.judged + tally.undecided),
               static_cast<double>(worst_ratio));
    for (const std::string& sample : samples) fmt::print("  sample   {}\n", sample);
    const auto commonest = std::max_element(refusals.begin(), refusals.end(),
                                            [](const auto& a, const auto& b) { return a.second < b.second; });
    if (commonest != refusals.end())
      fmt::print("  refused  {} times: {}\n", commonest->second, commonest->first);
    for (const auto& [api, was_accepted] : was_accepted_by_api) {
      if (!was_accepted) fmt::print("  no call  of {} was accepted\n", api);
    }
    if (!failure.empty()) fmt::print("  FAILS    {}\n  failed   {} times\n", failure, failures);
    std::fflush(stdout);
  }
};

// Returns the ops that the file describes or binds, each with the bindings to try.
std::vector<std::pair<const Op*, std::vector<const Binding*>>> ops_of(const std::string& file,
                                                                      const ApiSelection& apis) {
  apis.refuse_unmatched();
  const Catalog& catalog = *apis.library.catalog;
  const std::vector<const Binding*> selected = apis.bindings();
  std::vector<std::pair<const Op*, std::vector<const Binding*>>> ops;
  for (const Op& op : catalog.ops()) {
    const bool is_own = *op.where.file == file;
    std::vector<const Binding*> bindings;
    std::copy_if(selected.begin(), selected.end(), std::back_inserter(bindings), [&](const Binding* each) {
      return each->op == &op && (is_own || *each->rule->where.file == file);
    });
    const bool is_bound = std::any_of(catalog.bindings().begin(), catalog.bindings().end(),
                                      [&](const Binding& each) { return each.op == &op; });
    if (!bindings.empty() || (is_own && !is_bound)) ops.emplace_back(&op, std::move(bindings));
  }
  return ops;
}

// Finds the mistakes that need no library, before one is started.
void draw_formulas(const Op& op, const Generator& generator, std::uint64_t seed) {
  Random random(seed);
  for (int i = 0; i < 100; ++i) {
    if (const std::optional<Case> drawn = generator.fresh(op, Length::kShort, random))
      build_formula(drawn->steps, drawn->tensors(), generator.dialect());
  }
}

int run_describe_check(Invocation& invocation) {
  const DescribeOptions options{invocation.reader()};
  const std::filesystem::path& file = options.file;
  if (std::error_code missing; std::filesystem::is_directory(file, missing))
    throw UserError(fmt::format("'{}' is a folder; name one description file", one_line(file.string())));
  const Library library =
      load_library(options.targets, library_of_apis(options.apis), options.library, invocation.host);
  const auto ops = ops_of(library.catalog->add_file(file), {library, options.apis});
  if (ops.empty())
    throw UserError(fmt::format("{} has no op or binding to try; add an 'op' or a 'library {}' block",
                                file.string(), library.dialect().library));
  const Generator generator{*library.catalog, options.max_elements, options.dtypes};
  for (const auto& [op, bindings] : ops) draw_formulas(*op, generator, options.seed);
  std::optional<TargetPool> pool;
  if (std::ranges::any_of(ops, [](const auto& each) { return !each.second.empty(); }))
    pool.emplace(start_targets(library, invocation.host));

  const std::unique_ptr<Executor> executor = pool ? pool->make_executor(library_policy()) : nullptr;
  bool has_failure = false;
  std::vector<std::string> untried;
  std::vector<std::string> unjudged;
  for (const auto& [op, bindings] : ops) {
    OpSource source(generator, bindings, options.seed);
    Survey survey;
    for (std::optional<SampledCase> sampled;
         survey.tally.calls < options.calls && (sampled = source.draw());) {
      if (interrupted()) throw Interrupted{};
      const Evaluation evaluation = executor->execute_one(sampled->test);
      source.settle_case(*sampled, evaluation);
      survey.take(sampled->test, evaluation, library.dialect());
      if (std::holds_alternative<TimedOut>(evaluation.observations.front())) break;
    }
    if (bindings.empty()) fmt::print("{}: its formula builds, but no library block binds it\n", op->name);
    if (!bindings.empty()) survey.print(*op);
    if (survey.tally.valid == 0) untried.push_back(op->name);
    if (survey.tally.judged == 0 && op->has_reference()) unjudged.push_back(op->name);
    has_failure = has_failure || !survey.failure.empty();
  }
  if (has_failure) {
    fmt::print(
        "Where a call fails, the library or the description is wrong; 'ulpfuzz fuzz --api NAME' shrinks "
        "it.\n");
    return kExitFindings;
  }
  if (!untried.empty())
    throw EnvironmentError(fmt::format("no call of {} returned; add a binding that the library accepts",
                                       fmt::join(untried, ", ")));
  if (!unjudged.empty())
    throw EnvironmentError(
        fmt::format("nothing was judged of {}: its formula is too costly, or decides no element",
                    fmt::join(unjudged, ", ")));
  return kExitClean;
}

}  // namespace

Subcommand describe_check_command() {
  return subcommand<DescribeOptions>(
      "describe check", run_describe_check,
      "Try a description file: sample calls, share accepted, worst error over bound",
      "describe check needs a description file; name one");
}

}  // namespace ulpfuzz
