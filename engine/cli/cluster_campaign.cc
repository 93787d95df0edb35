#include "engine/cli/cluster_campaign.h"

#include <fmt/format.h>

#include <cmath>

#include "core/base/interrupt.h"
#include "engine/report/coverage_files.h"
#include "engine/report/terminal.h"
#include "engine/run/cluster.h"

namespace ulpfuzz {
namespace {

// A lost node loses this much at most, and a lease's start takes a few percent of it.
constexpr double kLongestLease = 300;
// With two rounds, what one slice has found is shared at least once.
constexpr double kFewestRounds = 2;
// What is left of the time is not worth a round once it is below this share of one.
constexpr double kShortestRound = 0.1;

bool has_gpu_target(const ApiSelection& apis) {
  return std::ranges::any_of(apis.library.request.specs,
                             [](const TargetSpec& each) { return each.device.starts_with("cuda"); });
}

class ClusterCampaign {
 public:
  ClusterCampaign(const std::string& address, const std::vector<ApiSelection>& selections,
                  const std::vector<std::string>& globs, const SearchOptions& options, CampaignFolder& folder,
                  const Reporter& reporter)
      : globs_(globs),
        reporter_(reporter),
        folder_(folder),
        options_(options),
        needs_gpu_(std::ranges::any_of(selections, has_gpu_target)),
        cluster_(address, reporter.host().python, needs_gpu_),
        state_(folder.take_state()),
        seconds_(options.seconds.value_or(options.calls ? HUGE_VAL : kDefaultSeconds)),
        lease_seconds_(options.seconds || !options.calls
                           ? seconds_ / std::max(kFewestRounds, std::ceil(seconds_ / kLongestLease))
                           : kLongestLease) {
    for (const ApiSelection& each : selections) {
      if (!each.wants_discovery()) each.refuse_unmatched();
      const Slicer& slicer = slicers_.emplace(each.library.dialect().library, each.bindings()).first->second;
      most_slices_ = std::max(most_slices_, each.wants_discovery() ? kMostShards : slicer.op_count());
    }
    state_.report.was_interrupted = false;
    if (!reporter.host().is_command_line()) return;
    if (folder.is_resumed()) fmt::print(stderr, "{}", resume_text(state_.report, is_spent()));
    progress_.emplace(state_.report.findings);
  }

  Results run() {
    try {
      while (!is_spent() && !interrupted() && run_round()) {
      }
    } catch (const Interrupted&) {
      if (state_.report.targets.empty()) throw;
    }
    progress_.reset();
    state_.report.was_interrupted = interrupted();
    Results results = publish(true);
    write_functions(state_.code, folder_.path());
    return results;
  }

 private:
  [[nodiscard]] bool is_spent() const {
    return seconds_ - state_.report.seconds < kShortestRound * lease_seconds_ ||
           (options_.calls && state_.report.totals.calls >= *options_.calls);
  }

  // This counts all the slices of the round together.
  [[nodiscard]] std::int64_t calls_in_round() const {
    return std::min(*options_.calls - state_.report.totals.calls, *options_.calls / 2 + 1);
  }

  void write_lease(Shard shard) {
    CampaignState slice = slice_of(state_, shard, slicers_);
    slice.runs = ++state_.runs;
    Settings& settings = slice.settings;
    for (const char* name : {"known", "junit", "fail-on"}) settings.erase(name);
    settings["shard"] = {shard.text()};
    settings["time"] = {fmt::format("{:.3f}", std::min(lease_seconds_, seconds_ - state_.report.seconds))};
    if (options_.calls)
      settings["calls"] = {std::to_string((calls_in_round() + shard.number - 1) / shard.count)};
    // A lease has one thread of a node, or one GPU and the cores that keep it busy.
    settings.try_emplace("jobs", std::vector<std::string>{needs_gpu_ ? "4" : "1"});
    Database database(cluster_.lease_file(shard.number), Database::Access::kCreate);
    save_state(database, slice);
  }

  // Returns false where the round made no call, and so the next would make none.
  bool run_round() {
    std::int64_t count = std::min({cluster_.slots(), most_slices_, kMostShards});
    if (options_.calls) count = std::min(count, calls_in_round());
    folder_.save(state_);
    for (std::int64_t number = 1; number <= count; ++number) write_lease({number, count});
    const double start = state_.report.seconds;
    const std::int64_t calls = state_.report.totals.calls;
    cluster_.run(count, [&](std::int64_t number) {
      CampaignState slice = load_state(Database(cluster_.result_file(number), Database::Access::kRead));
      require_same_targets(state_.report.targets, slice.report.targets);
      absorb(state_, std::move(slice), {number, count}, slicers_, start);
      folder_.keep();
      publish(false);
    });
    return state_.report.totals.calls > calls;
  }

  Results publish(bool has_ended) {
    std::erase_if(state_.report.unjudged,
                  [&](const Unjudged& gap) { return !state_.report.apis.contains(gap.what); });
    if (!has_ended) state_.report.add_gap(unfinished_run());
    folder_.save(state_);
    Results results = state_.report;
    reporter_.finish_for_apis(results, options_.oracles, globs_);
    folder_.write(results);
    if (progress_) progress_->show(results);
    return results;
  }

  const std::vector<std::string>& globs_;
  const Reporter& reporter_;
  CampaignFolder& folder_;
  const SearchOptions& options_;
  bool needs_gpu_;
  Cluster cluster_;
  CampaignState state_;
  double seconds_;
  double lease_seconds_;
  Slicers slicers_;
  std::int64_t most_slices_ = 1;
  std::optional<Progress> progress_;
};

}  // namespace

Results run_on_cluster(const std::string& address, const std::vector<ApiSelection>& selections,
                       const std::vector<std::string>& globs, const SearchOptions& options,
                       CampaignFolder& folder, const Reporter& reporter) {
  return ClusterCampaign(address, selections, globs, options, folder, reporter).run();
}

}  // namespace ulpfuzz
