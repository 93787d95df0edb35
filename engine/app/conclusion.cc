#include "engine/app/conclusion.h"

#include <fmt/format.h>

#include <fstream>

#include "engine/app/commands.h"
#include "engine/app/known_warnings.h"
#include "engine/call/error.h"
#include "engine/call/file.h"
#include "engine/call/streams.h"
#include "engine/report/junit.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

// Room for a declaration and a comment before the first element.
constexpr std::size_t kJunitHeadBytes = 4096;

}  // namespace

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
  if (options.host.transcript == nullptr && is_output_closed())
    report.add_gap({kWholeRun, "its standard output was closed"});
  add_run_gaps(report, options.wants_values());
  if (options.is_around_script || report.kernel) return;
  add_api_gaps(report, options.apis, options.wants_values());
  if (options.oracles == std::vector{OracleName::kGradient} && report.totals.judged > 0 &&
      report.totals.by_plan[static_cast<std::size_t>(Plan::kDerivative)] == 0)
    report.add_gap({"gradient", "the gradient oracle alone was chosen, and no derivative was judged"});
}

void refuse_other_than_junit(const std::filesystem::path& file) {
  std::error_code missing;
  // Whatever these stand for is written through, and nothing is replaced.
  if (!is_regular_file(file, missing) || equivalent(file, "/dev/stdout", missing) ||
      equivalent(file, "/dev/stderr", missing))
    return;
  std::string start(kJunitHeadBytes, '\0');
  start.resize(std::ifstream(file).read(start.data(), std::ssize(start)).gcount());
  const std::size_t first = start.find_first_not_of(" \t\r\n\xef\xbb\xbf");
  if (first == std::string::npos) return;
  // A placeholder under a name like results.xml may go, and another XML document may not.
  if (start[first] == '<' ? start.find("<testsuite") != std::string::npos
                          : trimmed_lower(file.extension().string()) == ".xml")
    return;
  throw UserError(fmt::format(
      "--junit: {} holds something other than JUnit, which would be lost; name another file, or remove it",
      one_line(file.string())));
}

void write_junit(const std::filesystem::path& file, const std::string& xml) {
  refuse_other_than_junit(file);
  write_named(file, xml);
}

int conclude(const Report& report, const Options& options) {
  warn_of_known_entries(report, options);
  options.print(outcome_text(report, options.gate));
  if (const std::string loss = lost_output(); !loss.empty() && options.junit) {
    Report unshown = report;
    unshown.add_gap({kWholeRun, loss});
    write_junit(*options.junit, junit_xml(unshown, options.gate));
  } else if (options.junit) {
    write_junit(*options.junit, junit_xml(report, options.gate));
  }
  const RunOutcome outcome = outcome_of(report, options.gate);
  if (outcome != RunOutcome::kIncomplete) return outcome == RunOutcome::kFail ? kExitFindings : kExitClean;
  if (options.host.transcript == nullptr)
    fmt::print(stderr, "ulpfuzz: {}\n", incomplete_text(report, options.gate));
  return kExitUnable;
}

}  // namespace ulpfuzz
