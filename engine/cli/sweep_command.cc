#include <fmt/format.h>
#include <unistd.h>

#include "core/base/error.h"
#include "core/base/file.h"
#include "core/base/interrupt.h"
#include "engine/cli/reporter.h"
#include "engine/report/output_folder.h"
#include "engine/report/sweep_report.h"
#include "engine/report/terminal.h"
#include "engine/results/merge.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kMostInvestigated = 16;
// This many copies of an input reach the vector code, as all the calls of a sweep do.
constexpr std::size_t kCopies = 64;

DType parse_result(const std::string& text) {
  const std::optional<DType> dtype = dtype_named(text);
  if (!dtype || !is_inexact(*dtype))
    throw UserError(
        fmt::format("'{}' is not a float dtype; give one, such as float8_e4m3fn", one_line(text)));
  return *dtype;
}

const Flag kSweptApi("api", "API", kPositional, as_text, "An elementwise function of one or two tensors");
const Flag kSamplesFlag(
    "samples", "N", kFixed, parse_count<std::int64_t{1} << 40>,
    "Sweep this many random inputs (default: every input of up to 32 bits, else 8388608)");

const Flag kResultFlag("to", "DTYPE", kFixed, parse_result,
                       "The result's dtype, for a cast such as torch.Tensor.to");

struct SweepOptions {
  OptionReader read;
  std::string api = read(kSweptApi);
  std::vector<TargetSpec> targets = read(kTargetFlag);
  std::vector<DType> dtypes = read(kDTypeFlag);
  std::optional<DType> result = read.find(kResultFlag);
  std::optional<std::int64_t> samples = read.find(kSamplesFlag);
  std::vector<NamedRange> ranges = read(kRangeFlag);
  std::uint64_t seed = read(kSeedFlag, 1);
  std::optional<std::int64_t> jobs = read.find(kJobsFlag);
  OutputOptions output{read};
  LibraryOptions library{read};
};

SweepPlan plan_for(const Subject& subject, const SweepOptions& options) {
  const DType dtype = real_dtype(subject.dtype());
  SweepPlan plan{0, last_place(dtype), options.samples, options.seed, device_screen()};
  if (options.ranges.empty()) return plan;
  const auto& [name, low, high] = options.ranges.back();
  if (name) throw UserError("--range: a sweep's range has no name; write it like --range=-6:0.5");
  plan.first = place_of(dtype, low);
  plan.last = place_of(dtype, high);
  if (plan.first > plan.last) throw UserError("--range: its start lies past its end; swap them");
  return plan;
}

SweepResult sweep_target(const TargetPool& pool, std::size_t which, const Subject& subject,
                         const SweepPlan& plan, std::int64_t jobs) {
  std::vector<std::unique_ptr<Target>> workers;
  for (int job = 0; job < jobs; ++job) workers.push_back(pool.make_target(which, {{}, job}));
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  SweepResult result = sweep(subject, plan, workers, [&](double share) {
    if (is_terminal) fmt::print(stderr, "\r{:3.0f}%", 100 * share);
  });
  if (is_terminal) fmt::print(stderr, "\r    \r");
  return result;
}

// Triage gives the worst input of each failing range a rank and a reproducer, as it does any failure.
void triage_ranges(const Harness& harness, const std::vector<const Binding*>& bindings,
                   const Subject& subject, const std::vector<SweepResult>& results, Results& report) {
  Triage triage(harness.generator, bindings);
  const std::unique_ptr<Executor> executor = harness.make_executor();
  for (const SweepResult& result : results) {
    std::vector<ErrorRange> ranges = result.map.ranges(Outcome::kFail);
    // The inputs nearest to 1 come first, since those can rank highest.
    std::ranges::stable_sort(ranges, {}, [](const ErrorRange& each) {
      const Extended size = magnitude(each.worst.point[0]);
      return std::isnan(size) ? kInfinity : std::fabs(std::log(size));
    });
    ranges.resize(std::min(ranges.size(), kMostInvestigated));
    for (const ErrorRange& range : ranges) {
      for (const Point& point : {range.worst.point, range.plainest.point}) {
        const TestCase test = subject.at(std::vector(kCopies, point));
        const Evaluation evaluation = executor->execute_one(test);
        report.count(test, evaluation, false);
        if (!evaluation.fails()) continue;
        for (const Failure& failure : failures_in(test, evaluation)) triage.triage(failure, *executor);
      }
    }
  }
  report.apis[subject.model().binding().api] = {report.totals, true};
  add_triaged(report, triage);
}

void add_sweep_gaps(const std::string& api, const std::vector<SweepResult>& results, Results& report) {
  for (const SweepResult& result : results) {
    const std::string name = one_line(result.target.name);
    const auto is_decided = [](const ErrorMap::Cell& each) { return each.ulps >= 0 || each.range; };
    if (std::ranges::none_of(result.map.cells(), is_decided))
      report.add_gap(
          {kAllResults, fmt::format("nothing was judged on {}, because no input could be decided", name)});
    const auto is_shown = [&](const Finding& each) {
      return std::ranges::count(each.failing, result.target.name) > 0;
    };
    if (!result.map.ranges(Outcome::kFail).empty() && std::ranges::none_of(report.findings, is_shown))
      report.add_gap({api, fmt::format("inputs failed on {}, but not again by themselves", name)});
  }
}

int run_sweep(Invocation& invocation) {
  const SweepOptions options{invocation.reader()};
  const std::string& api = options.api;
  if (options.dtypes.size() != 1 || !is_inexact(options.dtypes.front()))
    throw UserError("sweep needs one float or complex dtype; give one, as in --dtype float32");
  if (api.find_first_of("*?[") != std::string::npos)
    throw UserError("sweep takes one API; give its whole name");
  OutputFolder folder(options.output.folder, options.output.gate);
  const Library library =
      load_library(options.targets, library_of_apis({api}), options.library, invocation.host);
  const Reporter reporter(options.output, invocation.host, options.library.descriptions);
  const ApiSelection apis{library, {api}};
  apis.refuse_unmatched();
  const Subject subject(apis.bindings(), options.dtypes.front(), *library.catalog, options.result);
  const SweepPlan plan = plan_for(subject, options);
  const TargetPool pool = start_targets(library, invocation.host);
  const std::int64_t jobs = options.jobs ? *options.jobs : default_jobs(pool.targets());
  folder.create();

  Results report{plan.seed, pool.targets()};
  std::vector<SweepResult> results;
  for (std::size_t i = 0; i < report.targets.size() && !interrupted(); ++i) {
    const SweepResult& result = results.emplace_back(sweep_target(pool, i, subject, plan, jobs));
    report.seconds += result.seconds;
    write_text(folder.path() / fmt::format("sweep-{}.svg", i + 1),
               report.plots.emplace_back(sweep_plot(subject, result)));
    write_text(folder.path() / "sweep.json", sweep_json(subject, results));
    fmt::print("{}\n", sweep_text(subject, result));
  }
  if (interrupted()) throw Interrupted{};
  std::vector<DType> dtypes = options.dtypes;
  if (options.result) dtypes.push_back(*options.result);
  const Generator generator{*library.catalog, kMostElements, dtypes};
  triage_ranges({pool, generator, library_policy()}, apis.bindings(), subject, results, report);
  add_sweep_gaps(api, results, report);
  reporter.mark_known(report);
  folder.write(report);
  fmt::print("{}The figures are {}/sweep.json, with a plot for each target{}.\n",
             findings_text(report) + known_text(report), one_line(folder.path().string()),
             report.findings.empty() ? "" : "; reproducers are in findings/ beside it");
  return reporter.conclude(report);
}

}  // namespace

Subcommand sweep_command() {
  return subcommand<SweepOptions>("sweep", run_sweep,
                                  "What is the worst error of this function over every input?",
                                  "sweep needs an API; name one, as in 'sweep torch.exp --dtype float32'");
}

}  // namespace ulpfuzz
