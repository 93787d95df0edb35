#include <fmt/format.h>
#include <unistd.h>

#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/workbench.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/interrupt.h"
#include "engine/report/output_folder.h"
#include "engine/report/sweep_report.h"
#include "engine/report/terminal.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {
namespace {

constexpr std::size_t kMostInvestigated = 16;
// Long enough for vector code, which a sweep's calls have all run.
constexpr std::size_t kCopies = 64;

SweepPlan plan_for(const Subject& subject, const Options& options) {
  const DType dtype = real_dtype(subject.dtype());
  SweepPlan plan{0, last_place(dtype), options.samples, options.seed.value_or(1), device_screen()};
  if (options.ranges.empty()) return plan;
  const auto [low, high] = range_in(options.ranges.back());
  plan.first = place_of(dtype, low);
  plan.last = place_of(dtype, high);
  if (plan.first > plan.last) throw UserError("--range: its start lies past its end; swap them");
  return plan;
}

SweepResult sweep_target(const Workbench& workbench, std::size_t which, const Subject& subject,
                         const SweepPlan& plan, std::int64_t jobs) {
  std::vector<std::unique_ptr<Target>> workers;
  for (int job = 0; job < jobs; ++job) workers.push_back(workbench.make_target(which, {{}, job}));
  const bool is_terminal = isatty(STDERR_FILENO) != 0;
  SweepResult result = sweep(subject, plan, workers, [&](double share) {
    if (is_terminal) fmt::print(stderr, "\r{:3.0f}%", 100 * share);
  });
  if (is_terminal) fmt::print(stderr, "\r    \r");
  return result;
}

// The worst input of each failing range goes the way of any failure, to a rank and a reproducer.
void add_findings(const Workbench& workbench, const Subject& subject, const std::vector<SweepResult>& results,
                  Report& report) {
  Triage triage(workbench.generator(), workbench.bindings());
  const std::unique_ptr<Examiner> examiner = workbench.make_examiner();
  for (const SweepResult& result : results) {
    std::vector<ErrorRange> ranges = result.map.ranges(Fit::kFail);
    // Nearest to 1 first, since those can rank highest.
    std::ranges::stable_sort(ranges, {}, [](const ErrorRange& each) {
      const Wide size = magnitude(each.worst.point[0]);
      return std::isnan(size) ? kInfinity : std::fabs(std::log(size));
    });
    ranges.resize(std::min(ranges.size(), kMostInvestigated));
    for (const ErrorRange& range : ranges) {
      for (const Point& point : {range.worst.point, range.plainest.point}) {
        const Trial trial = subject.at(std::vector(kCopies, point));
        const Exam exam = examiner->examine_one(trial);
        report.count(trial, exam, false);
        triage.insist(trial, exam, *examiner);
      }
    }
  }
  report.apis[subject.model().binding().api] = {report.totals, true};
  report.findings = triage.findings();
  report.unconfirmed = triage.unconfirmed();
}

void add_sweep_gaps(const std::string& api, const std::vector<SweepResult>& results, Report& report) {
  for (const SweepResult& result : results) {
    const std::string name = one_line(result.target.name);
    const auto is_decided = [](const ErrorMap::Cell& each) { return each.ulps >= 0 || each.range; };
    if (std::ranges::none_of(result.map.cells(), is_decided))
      report.add_gap(
          {kAllResults, fmt::format("nothing was judged on {}, because no input could be decided", name)});
    const auto is_shown = [&](const Finding& each) {
      return std::ranges::count(each.failing, result.target.name) > 0;
    };
    if (!result.map.ranges(Fit::kFail).empty() && std::ranges::none_of(report.findings, is_shown))
      report.add_gap({api, fmt::format("inputs failed on {}, but not again by themselves", name)});
  }
}

}  // namespace

int sweep_command(Options options, const std::string& api) {
  if (options.dtypes.size() != 1 || !is_inexact(options.dtypes.front()))
    throw UserError("sweep needs one float or complex dtype; give one, as in --dtype float32");
  if (api.find_first_of("*?[") != std::string::npos)
    throw UserError("sweep takes one API; give its whole name");
  options.apis = {api};
  OutputFolder folder(options.out, options.gate);
  Workbench workbench(options);
  const Subject subject(workbench.bindings(), options.dtypes.front(), workbench.catalog());
  const SweepPlan plan = plan_for(subject, options);
  workbench.start_targets();
  folder.create();

  Report report{plan.seed, workbench.targets()};
  std::vector<SweepResult> results;
  for (std::size_t i = 0; i < report.targets.size() && !interrupted(); ++i) {
    const SweepResult& result =
        results.emplace_back(sweep_target(workbench, i, subject, plan, workbench.job_count()));
    report.seconds += result.seconds;
    write_text(folder.path() / fmt::format("sweep-{}.svg", i + 1),
               report.plots.emplace_back(sweep_plot(subject, result)));
    write_text(folder.path() / "sweep.json", sweep_json(subject, results));
    fmt::print("{}\n", sweep_text(subject, result));
  }
  if (interrupted()) throw Interrupted{};
  add_findings(workbench, subject, results, report);
  add_sweep_gaps(api, results, report);
  report.apply_known(workbench.known());
  folder.write(report);
  fmt::print("{}The figures are {}/sweep.json, with a plot for each target{}.\n",
             findings_text(report) + known_text(report), one_line(folder.path().string()),
             report.findings.empty() ? "" : "; reproducers are in findings/ beside it");
  return conclude(report, options);
}

}  // namespace ulpfuzz
