#include "engine/app/conclusion.h"

#include <fmt/format.h>

#include "engine/app/commands.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/junit.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {

Report run_watched(Campaign& campaign, CampaignFolder& folder, const Options& options,
                   const std::function<void(Report&)>& complete, const std::function<void()>& brief) {
  const auto save = [&] {
    CampaignState state = campaign.state();
    folder.save(state);
    complete(state.report);
    folder.write(state.report);
    return std::move(state.report);
  };
  campaign.resume(folder.take_state());
  folder.keep();
  std::optional<Progress> progress;
  if (options.host.transcript == nullptr) {
    const Report earlier = campaign.report();
    if (options.resumes) fmt::print(stderr, "{}", resume_text(earlier, campaign.is_spent()));
    progress.emplace(earlier.findings);
  }
  const auto watch = [&](Report report) {
    const bool has_news = folder.save_findings(report.findings);
    complete(report);
    if (has_news) folder.write(report);
    if (progress) progress->show(report);
  };
  try {
    if (brief) brief();
    // So that the next run knows the targets and has other seeds, however soon this one is killed.
    if (!campaign.is_spent()) save();
    campaign.run(watch, save);
  } catch (...) {
    save();
    throw;
  }
  return save();
}

void require_judged(const Report& report, const Options& options) {
  // There may be more shards than ops.
  if (options.shard && report.apis.empty()) return;
  // The crash and memory oracles decide no elements, and need only that calls ran.
  const auto judges_values = [](OracleName oracle) { return oracle >= OracleName::kReference; };
  const bool wants_values = options.oracles.empty() || std::ranges::any_of(options.oracles, judges_values);
  if (!report.findings.empty() || (wants_values ? report.totals.judged : report.totals.valid) > 0) return;
  throw Unable(
      report.totals.valid == 0
          ? "nothing was judged, because no call returned; check that the targets have these APIs and dtypes"
          : "nothing was judged; use the reference oracle on APIs that have a reference, or give two "
            "targets");
}

void write_junit(const std::filesystem::path& file, const std::string& xml) {
  std::error_code shown_by_writing;
  create_directories(file.parent_path(), shown_by_writing);
  write_text(file, xml);
}

int conclude(const Report& report, const Options& options) {
  if (options.junit) write_junit(*options.junit, junit_xml(report, options.fail_on));
  const auto fails = [&](const Finding& finding) { return fails_run(finding, report, options.fail_on); };
  return std::ranges::any_of(report.findings, fails) ? kExitFindings : kExitClean;
}

}  // namespace ulpfuzz
