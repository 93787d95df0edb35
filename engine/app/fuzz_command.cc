#include <fmt/format.h>

#include <algorithm>

#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/corpus_gate.h"
#include "engine/app/coverage_files.h"
#include "engine/call/error.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {

int fuzz_command(const Options& options) {
  OutputFolder folder(options.out);
  if (options.save_corpus && options.feedback.empty())
    throw UserError("--save-corpus keeps what feedback found; leave some --feedback on");
  Workbench workbench(options);
  std::vector<Surveyed> undescribed = workbench.start_campaign();
  if (options.sass &&
      (options.feedback.empty() || std::ranges::none_of(workbench.targets(), &TargetInfo::is_cuda)))
    throw UserError("--sass replays the corpus on a GPU; give a cuda target, and leave some --feedback on");
  folder.create();

  const Dialect& dialect = workbench.catalog().dialect();
  Campaign campaign(workbench, workbench.selected(), std::move(undescribed), options);
  Report report =
      run_watched(campaign, folder, dialect, [&](Report& each) { each.apply_known(workbench.known()); });
  write_coverage_files(workbench, options.sass ? std::optional(campaign.corpus()) : std::nullopt,
                       folder.path());
  if (std::exchange(report.coverage.notes, workbench.probe_notes()) != workbench.probe_notes())
    folder.write(report, dialect);
  fmt::print("{}", closing_text(report, folder.path().string()));
  if (options.save_corpus)
    save_corpus(workbench, campaign.corpus(), report.findings, folder.path() / "corpus.jsonl");
  require_judged(report, options);
  return conclude(report, options);
}

}  // namespace ulpfuzz
