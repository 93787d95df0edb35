#include "engine/app/conclusion.h"

#include <fmt/format.h>
#include <cstring>

#include "engine/app/commands.h"
#include "engine/app/known_warnings.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/report/junit.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {

Report run_watched(Campaign& campaign, CampaignFolder& folder, const Options& options,
                   const std::function<void(Report&)>& complete, const std::function<void()>& brief) {
  bool has_ended = false;
  const auto save = [&] {
    CampaignState state = campaign.state();
    if (!has_ended) state.report.add_gap(unfinished_run());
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
    report.add_gap(unfinished_run());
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
  has_ended = true;
  return save();
}

void finish_report(Report& report, const std::vector<KnownEntry>& known, const Options& options) {
  report.apply_known(known);
  add_run_gaps(report, options.wants_values());
  if (!options.is_around_script && !report.kernel) add_api_gaps(report, options.apis, options.wants_values());
}

void flush_output() {
  if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
    throw Unable(fmt::format("cannot write to standard output: {}", std::strerror(errno)));
}

void write_junit(const std::filesystem::path& file, const std::string& xml) {
  std::error_code shown_by_writing;
  create_directories(file.parent_path(), shown_by_writing);
  write_text(file, xml);
}

int conclude(const Report& report, const Options& options) {
  warn_of_known_entries(report, options);
  options.print(outcome_text(report, options.gate));
  if (options.host.transcript == nullptr) flush_output();
  if (options.junit) write_junit(*options.junit, junit_xml(report, options.gate));
  const RunOutcome outcome = outcome_of(report, options.gate);
  if (outcome != RunOutcome::kIncomplete) return outcome == RunOutcome::kFail ? kExitFindings : kExitClean;
  if (options.host.transcript == nullptr)
    fmt::print(stderr, "ulpfuzz: {}\n", incomplete_text(report, options.gate));
  return kExitUnable;
}

}  // namespace ulpfuzz
