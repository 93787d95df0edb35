// A campaign, to and from the state that its database holds.
#include "engine/app/campaign.h"
#include "engine/report/merge.h"

namespace ulpfuzz {

void Campaign::resume(CampaignState earlier) {
  std::vector<TargetInfo> targets;
  for (const Campaign* each : libraries_)
    std::ranges::copy(each->counts_.targets, std::back_inserter(targets));
  require_same_targets(earlier.report.targets, targets);
  // Names are read back as they are fit to show.
  for (std::size_t i = 0; i < earlier.report.targets.size(); ++i)
    rename_target(earlier.report, i, targets[i].name);
  const std::int64_t trials_made = earlier.report.totals.calls / std::ssize(targets);
  for (Campaign* each : libraries_) {
    each->recall(std::move(earlier.libraries[each->counts_.targets.front().library]),
                 earlier.report.findings);
    each->trials_left_ -= trials_made;
    each->seconds_ = each->trials_left_ > 0 ? each->seconds_ - earlier.report.seconds : 0;
    each->earlier_.seconds = earlier.report.seconds;
  }
  earlier_ = std::move(earlier.report);
  earlier_.findings.clear();
  earlier_.was_interrupted = false;
  // A failure that an earlier run left unsettled is still so.
  std::erase_if(earlier_.unjudged, [&](const Unjudged& gap) { return !earlier_.apis.contains(gap.what); });
  earlier_code_ = std::move(earlier.code);
  earlier_runs_ = earlier.runs;
}

void Campaign::recall(LibraryState earlier, const std::vector<Finding>& findings) {
  curriculum_.recall(earlier.lessons);
  std::vector<const Binding*> bindings = curriculum_.learned_since(0);
  bindings.insert(bindings.end(), bindings_.begin(), bindings_.end());
  guide_.recall(earlier.search, bindings);
  changes_.recall(earlier.changes);
  std::vector<Finding> own;
  std::ranges::copy_if(findings, std::back_inserter(own), [&](const Finding& each) {
    return std::ranges::count(counts_.targets, each.failing.front(), &TargetInfo::name) > 0;
  });
  triage_.recall(std::move(earlier.triage), std::move(own));
}

CampaignState Campaign::state() const {
  CampaignState state{.runs = earlier_runs_ + 1, .code = code()};
  std::int64_t blocks = 0;
  for (const Campaign* each : libraries_) {
    const LibraryState& library = state.libraries[each->counts_.targets.front().library] = {
        each->guide_.memory(), each->curriculum_.lessons(), each->triage_.memory(), each->changes_.memory()};
    blocks += std::ssize(library.search.features[static_cast<std::size_t>(Domain::kBlock)]);
  }
  // Jobs go on meanwhile. The findings come last, so that no failure counts as seen whose finding is left
  // out, and only the blocks that are saved are counted.
  state.report = report();
  state.report.totals.blocks = blocks;
  return state;
}

ReachedCode Campaign::code() const {
  ReachedCode code = earlier_code_;
  for (const Campaign* each : libraries_) {
    for (const auto& server : each->workbench_.servers()) {
      for (const ReachedObject& object : server->probes().reached())
        add_reached(code[server->info().name][object.path], object);
    }
  }
  return code;
}

}  // namespace ulpfuzz
