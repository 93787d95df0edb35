#include "engine/cli/reporter.h"

#include <fmt/format.h>

#include "core/base/streams.h"
#include "engine/cli/junit_file.h"
#include "engine/cli/known_warnings.h"
#include "engine/cli/libraries.h"
#include "engine/report/junit.h"
#include "engine/report/outcome_text.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {

Results run_watched(Campaign& campaign, CampaignFolder& folder, const Host& host,
                    const std::function<void(Results&)>& complete, const std::function<void()>& brief) {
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
  if (host.is_command_line()) {
    const Results earlier = campaign.report();
    if (folder.is_resumed()) fmt::print(stderr, "{}", resume_text(earlier, campaign.is_spent()));
    progress.emplace(earlier.findings);
  }
  const auto watch = [&](Results results) {
    const bool has_news = folder.save_findings(results.findings);
    results.add_gap(unfinished_run());
    complete(results);
    if (has_news) folder.write(results);
    if (progress) progress->show(results);
  };
  try {
    if (brief) brief();
    // This save gives the next run the targets and other seeds, however soon this one is killed.
    if (!campaign.is_spent()) save();
    campaign.run(watch, save);
  } catch (...) {
    save();
    throw;
  }
  has_ended = true;
  return save();
}

bool wants_values(const std::vector<OracleName>& oracles) {
  const auto decides_elements = [](OracleName each) {
    return each != OracleName::kCrash && each != OracleName::kMemory;
  };
  return oracles.empty() || std::ranges::any_of(oracles, decides_elements);
}

Reporter::Reporter(const OutputOptions& options, const Host& host,
                   std::vector<std::filesystem::path> descriptions)
    : options_(options), host_(host), descriptions_(std::move(descriptions)) {
  for (const std::filesystem::path& file : options.known) {
    const bool is_shipped = file.native() == kShippedKnown;
    std::error_code missing;
    if (is_shipped && is_regular_file(file, missing))
      host.warn("--known shipped means the bugs that this release knows; write ./shipped for your own file");
    std::ranges::move(is_shipped ? read_shipped_known(data_folder() / "configs" / "known") : read_known(file),
                      std::back_inserter(known_));
  }
}

void Reporter::mark_known(Results& results) const {
  results.apply_known(known_);
  std::erase_if(results.unseen, [](const auto& each) { return each.entry.is_shipped; });
}

void Reporter::finish(Results& results, const std::vector<OracleName>& oracles) const {
  mark_known(results);
  if (host_.is_command_line() && is_output_closed())
    results.add_gap({kWholeRun, "its standard output was closed"});
  add_run_gaps(results, wants_values(oracles));
}

void Reporter::finish_for_apis(Results& results, const std::vector<OracleName>& oracles,
                               const std::vector<std::string>& globs) const {
  finish(results, oracles);
  add_api_gaps(results, globs, wants_values(oracles));
  if (oracles == std::vector{OracleName::kGradient} && results.totals.judged > 0 &&
      results.totals.derivatives == 0)
    results.add_gap({"gradient", "the gradient oracle alone was chosen, and no derivative was judged"});
}

void Reporter::warn_of_known_entries(const Results& results) const {
  for (const std::string& each : known_warnings(results, descriptions_)) host_.warn(each);
}

void Reporter::save_junit(const Results& results) const {
  if (options_.junit) write_junit(*options_.junit, junit_xml(results, options_.gate));
}

int Reporter::conclude(const Results& results) const {
  warn_of_known_entries(results);
  host_.print(outcome_text(results, options_.gate));
  if (const std::string loss = lost_output(); loss.empty()) {
    save_junit(results);
  } else {
    Results unshown = results;
    unshown.add_gap({kWholeRun, loss});
    save_junit(unshown);
  }
  const RunOutcome outcome = outcome_of(results, options_.gate);
  if (outcome != RunOutcome::kIncomplete) return outcome == RunOutcome::kFail ? kExitFindings : kExitClean;
  if (host_.is_command_line()) fmt::print(stderr, "ulpfuzz: {}\n", incomplete_text(results, options_.gate));
  return kExitIncomplete;
}

}  // namespace ulpfuzz
