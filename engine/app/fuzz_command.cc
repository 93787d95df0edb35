#include <fmt/format.h>

#include "engine/app/campaign.h"
#include "engine/app/commands.h"
#include "engine/app/coverage_files.h"
#include "engine/call/error.h"
#include "engine/report/output_folder.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

void run_watched(Campaign& campaign, OutputFolder& folder, const Dialect& dialect) {
  Progress progress;
  std::size_t saved = 0;
  try {
    campaign.run([&](const Report& report) {
      // A finding is on disk before it is shown.
      if (std::exchange(saved, report.findings.size()) != report.findings.size())
        folder.write(report, dialect);
      progress.show(report);
    });
  } catch (...) {
    folder.write(campaign.report(), dialect);
    throw;
  }
}

bool has_judged(const Report& report, const Options& options) {
  // The crash and memory oracles decide no elements, and need only that calls ran.
  const auto judges_values = [](OracleName oracle) { return oracle >= OracleName::kReference; };
  const bool wants_values =
      options.oracles.empty() || std::any_of(options.oracles.begin(), options.oracles.end(), judges_values);
  return !report.findings.empty() || (wants_values ? report.totals.judged : report.totals.valid) > 0;
}

}  // namespace

int fuzz_command(const Options& options) {
  OutputFolder folder(options.out);
  Workbench workbench(options);
  const auto refuse_undrawable = [&] {
    if (Scheduler(workbench.generator(), workbench.selected(), 0).next()) return;
    throw UserError(
        "no selected API has a case within --dtype and --max-elements; widen one of them, or --api");
  };
  if (!workbench.wants_discovery()) {
    workbench.refuse_unmatched({});
    refuse_undrawable();
  }
  workbench.plan_campaign();
  try {
    workbench.start_targets();
  } catch (const Unable& error) {
    // A misspelled name is the nearer mistake.
    try {
      workbench.refuse_unmatched({});
    } catch (const UserError& unmatched) {
      throw UserError(fmt::format("{} (other APIs need a target: {})", unmatched.what(), error.what()));
    }
    throw;
  }
  std::vector<Surveyed> undescribed = workbench.undescribed();
  if (undescribed.empty()) refuse_undrawable();
  if (options.sass &&
      (options.feedback.empty() || std::ranges::none_of(workbench.targets(), &TargetInfo::is_cuda)))
    throw UserError("--sass replays the corpus on a GPU; give a cuda target, and leave some --feedback on");
  folder.create();
  const Dialect& dialect = workbench.catalog().dialect();
  Campaign campaign(workbench, std::move(undescribed), options);
  run_watched(campaign, folder, dialect);

  Report report = campaign.report();
  folder.write(report, dialect);
  write_coverage_files(workbench, options.sass ? std::optional(campaign.corpus()) : std::nullopt,
                       folder.path());
  if (std::exchange(report.coverage.notes, workbench.probe_notes()) != workbench.probe_notes())
    folder.write(report, dialect);
  fmt::print("{}", closing_text(report, folder.path().string()));
  if (!has_judged(report, options)) {
    throw Unable(report.totals.valid == 0 ? "nothing was judged, because no call returned; check that the "
                                            "targets have these APIs and dtypes"
                                          : "nothing was judged; use the reference oracle on APIs that have "
                                            "a reference, or give two targets");
  }
  return exit_status(report.findings, options);
}

}  // namespace ulpfuzz
