#include "engine/fuzz/campaign.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <future>
#include <utility>

#include "core/base/early_end.h"
#include "core/base/error.h"
#include "core/base/time_limit.h"
#include "engine/fuzz/job.h"
#include "engine/results/merge.h"
#include "engine/results/outcome.h"
#include "engine/store/finding_case.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

// The pause after watching or saving is this many times as long as that took.
constexpr double kPauseOverWatching = 40;
constexpr double kPauseOverSaving = 100;
constexpr double kLeastSavingPause = 5;
// On a busy host one slow save would otherwise put a quarter of an hour's work at risk.
constexpr double kMostSavingPause = 300;

// A campaign ends once a target has had this long, and this many calls, and has returned from none.
constexpr double kSecondsToReturnOnce = 12;
constexpr std::int64_t kFewestRefusals = 10;
// Where refusals are slow, or each is investigated, any number will do after this long. With the start of
// the workers, a user then waits under half a minute.
constexpr double kSecondsToRefuseSlowly = 18;

// Says why the campaign should end early, if it should.
std::optional<std::string> mute_target_in(const Results& results, double seconds) {
  for (std::size_t i = 0; seconds >= kSecondsToReturnOnce && i < results.targets.size(); ++i) {
    const Cell all = results.total_on(i);
    // A lone target's failures are crashes and hangs, and each may be another bug. Beside another target, a
    // mere refusal fails too.
    const std::int64_t refusals = all.calls - (results.targets.size() == 1 ? all.failed : 0);
    if (all.valid == 0 && refusals >= (seconds < kSecondsToRefuseSlowly ? kFewestRefusals : 1))
      return fmt::format("the run ended early, because no call returned on {}; the first {}",
                         one_line(results.targets[i].name), all.refusal);
  }
  return std::nullopt;
}

// A failure that triage could not settle is most likely the one that the API has a finding for.
void drop_gaps_of_found(Results& results) {
  std::erase_if(results.unjudged, [&](const Unjudged& gap) {
    return std::ranges::any_of(results.findings, [&](const Finding& each) {
      return each.rank <= Rank::kWrong && each.apis.contains(gap.what);
    });
  });
}

void add_library_results(Results& results, Results more) {
  std::ranges::copy(more.targets, std::back_inserter(results.targets));
  results.add_counts(more, results.targets.size() - more.targets.size());
  std::ranges::move(more.findings, std::back_inserter(results.findings));
  std::ranges::move(more.coverage.notes, std::back_inserter(results.coverage.notes));
  results.unconfirmed += more.unconfirmed;
  Feedback::Summary& summary = results.coverage.summary;
  summary.corpus += more.coverage.summary.corpus;
  std::ranges::transform(summary.features, more.coverage.summary.features, summary.features.begin(),
                         std::plus{});
}

}  // namespace

Campaign::Campaign(const Harness& harness, const CampaignPlan& plan)
    : clock_{plan.seconds.value_or(plan.calls ? HUGE_VAL : kDefaultSeconds)} {
  add_library(harness, plan);
}

void Campaign::add_library(const Harness& harness, const CampaignPlan& plan) {
  Search& search = searches_.emplace_back(harness, plan);
  search.triage.set_clock([this] { return earlier_.report.seconds + clock_.elapsed(); });
  // One op can fail in the same way in two libraries.
  if (searches_.size() > 1) search.triage.share_ids_with(searches_.front().triage);
}

void Campaign::resume(CampaignState earlier) {
  earlier_ = std::move(earlier);
  Results& results = earlier_.report;
  std::vector<TargetInfo> targets;
  for (const Search& each : searches_) std::ranges::copy(each.targets, std::back_inserter(targets));
  require_same_targets(results.targets, targets);
  // The database holds the names as they are shown, which may differ from how they were given.
  for (std::size_t i = 0; i < results.targets.size(); ++i) rename_target(results, i, targets[i].name);
  for (Search& each : searches_) {
    each.recall(std::move(earlier_.libraries[each.targets.front().library]), results.findings);
    each.cases_left -= results.totals.calls / std::ssize(targets);
  }
  clock_.limit = searches_.front().cases_left > 0 ? clock_.limit - results.seconds : 0;
  results.findings.clear();
  results.was_interrupted = false;
  // A failure that an earlier run left unsettled stays a gap, but the gaps of a whole run do not.
  std::erase_if(results.unjudged, [&](const Unjudged& gap) { return !results.apis.contains(gap.what); });
}

void Campaign::run(const std::function<void(Results)>& watch, const std::function<void()>& save) {
  if (is_spent()) return;
  // The first probed worker copies the library's code for all workers, which is part of starting up.
  for (const Search& each : searches_) {
    for (std::size_t i = 0; i < each.targets.size(); ++i)
      each.harness.pool.make_target(i, {each.plan.measured})->ensure_worker();
  }
  clock_.start = std::chrono::steady_clock::now() - time_spent_;
  const CampaignPlan& plan = searches_.front().plan;
  // Each run draws other cases.
  Random seeds(plan.seed + (static_cast<std::uint64_t>(earlier_.runs) << 40U));
  std::vector<std::future<void>> jobs;
  std::chrono::duration<double> pause = 200ms;
  double save_at = kLeastSavingPause;
  try {
    for (int i = 0; i < plan.jobs; ++i)
      jobs.push_back(std::async(std::launch::async, &Campaign::work, this, i, seeds.next()));
    for (std::future<void>& job : jobs) {
      while (job.wait_for(pause) != std::future_status::ready) {
        const double before = clock_.elapsed();
        Results so_far = report();
        if (const auto reason = mute_target_in(so_far, before); reason && !is_futile_.exchange(true))
          searches_.front().counters.add_gap({kWholeRun, *reason});
        watch(std::move(so_far));
        // A report of thousands of APIs takes a while to write, and that time is taken from the search.
        pause =
            std::chrono::duration<double>(std::max(0.2, kPauseOverWatching * (clock_.elapsed() - before)));
        if (const double now = clock_.elapsed(); now >= save_at) {
          save();
          const double after = clock_.elapsed();
          save_at = after + std::clamp(kPauseOverSaving * (after - now), kLeastSavingPause, kMostSavingPause);
        }
      }
      job.get();
    }
    const TimeLimit limit(clock_.limit - clock_.elapsed());
    if (searches_.size() > 1) try_findings_elsewhere();
  } catch (const OutOfTime&) {
    // The other libraries only add to what a finding says.
    return;
  } catch (...) {
    clock_.is_abandoned = true;
    throw;
  }
}

void Campaign::work(int job, std::uint64_t seed) {
  const TimeLimit limit(clock_.limit - clock_.elapsed());
  end_time_when(is_futile_);
  try {
    run_job(searches_, clock_, job, seed);
  } catch (const Interrupted&) {
    return;
  } catch (...) {
    clock_.is_abandoned = true;
    throw;
  }
}

void Campaign::try_findings_elsewhere() {
  for (const Search& other : searches_) {
    const std::unique_ptr<Executor> executor = other.harness.make_executor();
    for (const Search& own : searches_) {
      for (const Finding& finding : &own == &other ? std::vector<Finding>{} : own.triage.findings()) {
        const std::shared_ptr<const TestCase> own_case = case_of(finding, own.harness.generator.catalog);
        if (finding.rank == Rank::kSuspect || !own_case || interrupted()) continue;
        Random random(0);
        const std::optional<TestCase> test = in_other_library(other.harness.generator, *own_case, random);
        const Evaluation evaluation = test ? executor->execute_one(*test) : Evaluation{};
        for (std::size_t i = 0; i < evaluation.judgements.size(); ++i) {
          if (evaluation.judgements[i].verdicts.empty() && evaluation.judgements[i].is_judged())
            passing_elsewhere_[finding.id].push_back(other.targets[i].name);
        }
      }
    }
  }
}

std::vector<TestCase> Campaign::corpus() const {
  const Search& search = searches_.front();
  std::vector<TestCase> tests;
  for (const CorpusEntry& entry : search.feedback.coverage_seeds()) {
    if (auto test = replay_case(search.harness.generator, *entry.binding, entry.parent().choices))
      tests.push_back(std::move(*test));
  }
  return tests;
}

Results Campaign::report() const {
  Results results = searches_.front().results(clock_.elapsed());
  for (std::size_t i = 1; i < searches_.size(); ++i)
    add_library_results(results, searches_[i].results(clock_.elapsed()));
  drop_gaps_of_found(results);
  for (Finding& finding : results.findings) {
    const auto others = passing_elsewhere_.find(finding.id);
    if (others == passing_elsewhere_.end()) continue;
    std::ranges::copy_if(others->second, std::back_inserter(finding.passing), [&](const std::string& name) {
      return std::ranges::count(finding.passing, name) == 0;
    });
  }
  if (earlier_.report.targets.empty()) return results;
  // The summary, the differences and the findings already include those of the earlier runs.
  Results whole = earlier_.report;
  whole.coverage.summary = results.coverage.summary;
  auto differences = std::exchange(results.differences, {});
  auto findings = std::exchange(results.findings, {});
  if (results.totals.calls == 0) results.coverage.timeline.clear();
  whole.targets = results.targets;
  add_run(whole, std::move(results), earlier_.report.seconds);
  whole.differences = std::move(differences);
  whole.findings = std::move(findings);
  drop_gaps_of_found(whole);
  return whole;
}

CampaignState Campaign::state() const {
  CampaignState state{.runs = earlier_.runs + 1, .code = code()};
  std::int64_t blocks = 0;
  for (const Search& each : searches_) {
    const LibraryState& library = state.libraries[each.targets.front().library] = each.state();
    blocks += std::ssize(library.search.features[static_cast<std::size_t>(Domain::kBlock)]);
  }
  // Jobs go on meanwhile. The findings are read last, so that every failure that is saved as seen has its
  // finding saved too. Only the blocks that are saved are counted.
  state.report = report();
  state.report.totals.blocks = blocks;
  return state;
}

ReachedCode Campaign::code() const {
  ReachedCode code = earlier_.code;
  for (const Search& each : searches_) {
    for (const auto& server : each.harness.pool.servers()) {
      for (const ReachedObject& object : server->probes().reached())
        add_reached(code[server->info().name][object.path], object);
    }
  }
  return code;
}

}  // namespace ulpfuzz
