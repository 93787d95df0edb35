#include <fmt/format.h>

#include <algorithm>
#include <deque>

#include "engine/app/cluster_campaign.h"
#include "engine/app/commands.h"
#include "engine/app/conclusion.h"
#include "engine/app/corpus_gate.h"
#include "engine/app/coverage_files.h"
#include "engine/app/libraries.h"
#include "engine/call/error.h"
#include "engine/report/terminal.h"

namespace ulpfuzz {
namespace {

void refuse_for_several_libraries(const Options& options, const std::deque<Workbench>& workbenches) {
  if (options.save_corpus || options.sass)
    throw UserError("--save-corpus and --sass keep the cases of one library; give targets of one");
  if (std::ranges::any_of(workbenches, &Workbench::builds_graphs))
    throw UserError("a target that compiles whole graphs cannot take another library's cases; run it apart");
}

}  // namespace

int fuzz_command(Options& options) {
  CampaignFolder folder("fuzz", options);
  if (options.save_corpus && options.feedback.empty())
    throw UserError("--save-corpus keeps what feedback found; leave some --feedback on");
  const std::vector<Options> parts = options_by_library(options);
  std::deque<Workbench> workbenches;
  for (const Options& part : parts) workbenches.emplace_back(part);
  if (parts.size() > 1) refuse_for_several_libraries(options, workbenches);
  if (!options.cluster.empty()) return fuzz_on_cluster(workbenches, folder, options);
  std::deque<Campaign> campaigns;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    std::vector<Surveyed> undescribed = workbenches[i].start_campaign();
    campaigns.emplace_back(workbenches[i], workbenches[i].selected(), std::move(undescribed), parts[i]);
    if (i > 0) campaigns.front().add_partner(campaigns.back());
  }
  Workbench& workbench = workbenches.front();
  Campaign& campaign = campaigns.front();
  if (options.sass &&
      (options.feedback.empty() || std::ranges::none_of(workbench.targets(), &TargetInfo::is_cuda)))
    throw UserError("--sass replays the corpus on a GPU; give a cuda target, and leave some --feedback on");

  Report report = run_watched(campaign, folder, options,
                              [&](Report& each) { finish_report(each, workbench.known(), options); });
  write_functions(campaign.code(), folder.path());
  write_coverage_files(workbench, options.sass ? std::optional(campaign.corpus()) : std::nullopt,
                       folder.path());
  if (const auto notes = campaign.report().coverage.notes;
      std::exchange(report.coverage.notes, notes) != notes)
    folder.write(report);
  options.print(closing_text(report, folder.path().string()));
  if (options.save_corpus)
    save_corpus(workbench, campaign.corpus(), report.findings, folder.path() / "corpus.jsonl");
  return conclude(report, options);
}

}  // namespace ulpfuzz
