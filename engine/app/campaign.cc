#include "engine/app/campaign.h"

#include <fmt/format.h>
#include <algorithm>
#include <future>
#include <thread>
#include <utility>

#include "engine/app/job.h"
#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/call/time_limit.h"
#include "engine/generate/plan.h"
#include "engine/report/merge.h"
#include "engine/store/finding_case.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

// In calls. Each later one is a quarter further, so a day's campaign has about seventy.
constexpr std::int64_t kFirstMilestone = 100;
constexpr double kPauseOverWatching = 40;
constexpr double kPauseOverSaving = 100;
constexpr double kLeastSavingPause = 5;
// On a busy host one slow save would otherwise leave a quarter of an hour to be lost.
constexpr double kMostSavingPause = 300;

std::vector<const Binding*> part_of(std::vector<const Binding*> bindings, Shard shard) {
  const Slicer slicer(bindings);
  std::erase_if(bindings, [&](const Binding* each) { return !slicer.has_op(shard, each->op->name); });
  return bindings;
}

std::vector<Surveyed> part_of(std::vector<Surveyed> apis, Shard shard) {
  std::erase_if(apis, [&](const Surveyed& each) { return !Slicer::has_api(shard, each.api); });
  return apis;
}

// A failure that triage could not settle is most likely the one that the API has a finding for.
void drop_gaps_of_found(Report& report) {
  std::erase_if(report.unjudged, [&](const Unjudged& gap) {
    return std::ranges::any_of(report.findings, [&](const Finding& each) {
      return each.rank <= Rank::kWrong && each.apis.contains(gap.what);
    });
  });
}

}  // namespace

Campaign::Campaign(const Workbench& workbench, std::vector<const Binding*> bindings,
                   std::vector<Surveyed> undescribed, const Options& options)
    : workbench_(workbench),
      bindings_(part_of(bindings, options.shard.value_or(Shard{}))),
      jobs_(workbench.job_count()),
      seconds_(options.seconds.value_or(options.calls ? std::numeric_limits<double>::infinity()
                                                      : kDefaultSeconds)),
      guide_(options.feedback, options.measured(), options.calls && jobs_ == 1),
      triage_(workbench.generator(), std::move(bindings)),
      counts_{options.seed.value(), workbench.targets()},
      curriculum_(part_of(std::move(undescribed), options.shard.value_or(Shard{})),
                  workbench.generator().catalog, counts_.seed) {
  const std::int64_t calls = options.calls.value_or(std::numeric_limits<std::int64_t>::max());
  trials_left_ = std::max<std::int64_t>(calls / std::ssize(counts_.targets), 1);
  counts_.large_memory = workbench.large_memory();
  counts_.coverage = {options.feedback, options.measured()};
  if (options.shard) counts_.shards = {options.shard->text()};
  triage_.set_has_chosen_apis(!options.apis.empty());
  triage_.set_clock([this] { return earlier_.seconds + elapsed(); });
  for (const Binding* binding : bindings_) {
    counts_.apis[binding->api].has_reference |= binding->op->has_reference();
    counts_.apis[binding->api].ops.insert(binding->op->name);
  }
  for (const Surveyed& each : curriculum_.apis()) counts_.apis[each.api].source = each.source();
}

double Campaign::elapsed() const {
  return start_ ? std::chrono::duration<double>(std::chrono::steady_clock::now() - *start_).count() : 0;
}

bool Campaign::is_out_of_time() const { return is_abandoned_ || interrupted() || elapsed() >= seconds_; }

void Campaign::add_partner(Campaign& partner) {
  libraries_.push_back(&partner);
  // One op can fail in one way in both.
  partner.triage_.set_id_salt("|" + partner.counts_.targets.front().library);
}

void Campaign::run(const std::function<void(Report)>& watch, const std::function<void()>& save) {
  if (is_spent()) return;
  // The first probed worker copies the library's code for all, which is part of starting up.
  for (const Campaign* each : libraries_) {
    for (std::size_t i = 0; i < each->counts_.targets.size(); ++i)
      each->workbench_.make_target(i, {counts_.coverage.measured})->ensure_worker();
  }
  for (Campaign* each : libraries_) each->start_ = std::chrono::steady_clock::now() - time_spent_;
  // Each run draws other cases.
  Random seeds(counts_.seed + (static_cast<std::uint64_t>(earlier_runs_) << 40U));
  std::vector<std::future<void>> jobs;
  std::chrono::duration<double> pause = 200ms;
  double save_at = kLeastSavingPause;
  try {
    for (int i = 0; i < jobs_; ++i)
      jobs.push_back(std::async(std::launch::async, &Campaign::work, this, i, seeds.next()));
    for (std::future<void>& job : jobs) {
      while (job.wait_for(pause) != std::future_status::ready) {
        const double before = elapsed();
        watch(report());
        // A report of thousands of APIs takes a while to write, and that time is taken from the search.
        pause = std::chrono::duration<double>(std::max(0.2, kPauseOverWatching * (elapsed() - before)));
        if (const double now = elapsed(); now >= save_at) {
          save();
          save_at = elapsed() +
                    std::clamp(kPauseOverSaving * (elapsed() - now), kLeastSavingPause, kMostSavingPause);
        }
      }
      job.get();
    }
    const TimeLimit limit(seconds_ - elapsed());
    if (libraries_.size() > 1) ask_partners();
  } catch (const OutOfTime&) {
    // The partners only add to what a finding says.
    return;
  } catch (...) {
    is_abandoned_ = true;
    throw;
  }
}

void Campaign::note_lesson(const Surveyed& api, const Lesson& lesson, const Lab& lab) {
  const std::int64_t blocks =
      std::ranges::count(guide_.cover(lab.features), Domain::kBlock, &Feature::domain);
  const std::lock_guard lock(mutex_);
  ApiTally& counts = counts_.apis[api.api];
  counts.experiments = lab.experiments;
  if (lesson.descriptions.empty()) counts.refusal = lesson.refusal;
  counts.tally.blocks += blocks;
  counts_.totals.blocks += blocks;
}

void Campaign::work(int job, std::uint64_t seed) {
  const TimeLimit limit(seconds_ - elapsed());
  try {
    // One library's compiler sets the pace for all.
    Cost form_cost = 0;
    for (const Campaign* each : libraries_) {
      for (const TargetInfo& target : each->counts_.targets)
        form_cost = std::max(form_cost, target.setup.form_cost);
    }
    std::deque<Job> jobs;
    for (Campaign* each : libraries_) jobs.emplace_back(*each, job, seed + 16 * jobs.size(), form_cost);
    for (bool is_busy = true; is_busy && !is_out_of_time();) {
      is_busy = false;
      for (Job& leader : jobs) {
        is_busy |= leader.step([&](const Job::Batch& batch) {
          for (Job& other : jobs) {
            if (&other != &leader) other.follow(batch);
          }
        });
      }
    }
    for (Job& each : jobs) each.explore_alone();
  } catch (const Interrupted&) {
    return;
  } catch (...) {
    is_abandoned_ = true;
    throw;
  }
}

void Campaign::ask_partners() {
  for (const Campaign* other : libraries_) {
    const std::unique_ptr<Examiner> examiner = other->workbench_.make_examiner();
    for (Campaign* own : libraries_) {
      for (const Finding& finding : own == other ? std::vector<Finding>{} : own->triage_.findings()) {
        const std::shared_ptr<const Trial> own_case = case_of(finding, own->workbench_.generator().catalog);
        if (finding.rank == Rank::kSuspect || !own_case || interrupted()) continue;
        Random random(0);
        const std::optional<Trial> trial = in_other_library(other->workbench_.generator(), *own_case, random);
        const Exam exam = trial ? examiner->examine_one(*trial) : Exam{};
        for (std::size_t i = 0; i < exam.judgements.size(); ++i) {
          if (exam.judgements[i].verdicts.empty() && exam.judgements[i].is_judged())
            own->passing_elsewhere_[finding.id].push_back(examiner->infos()[i]->name);
        }
      }
    }
  }
}

void Campaign::count(const Scheduler::Ticket& ticket, const Exam& exam) {
  const Features added = guide_.learn(ticket.trial, ticket.origin, exam);
  const std::lock_guard lock(mutex_);
  Tally& totals = counts_.totals;
  counts_.count(ticket.trial, exam, ticket.is_repeat);
  totals.skipped += take_skipped_cases();
  backward_passes_.count(ticket.trial, exam);
  for (Tally* tally : {&totals, &counts_.apis[ticket.trial.binding().api].tally})
    tally->blocks += std::ranges::count(added, Domain::kBlock, &Feature::domain);
  std::vector<Milestone>& timeline = counts_.coverage.timeline;
  if (totals.calls >= (timeline.empty() ? kFirstMilestone : timeline.back().calls * 5 / 4))
    timeline.push_back({elapsed(), totals.calls, totals.blocks});
}

void Campaign::note_unfinished_call() {
  const std::lock_guard lock(mutex_);
  counts_.add_gap({kWholeRun,
                   "a call was still running when the time ended, and may hang; give more --time, or a "
                   "shorter --timeout"});
}

std::vector<Trial> Campaign::corpus() const {
  std::vector<Trial> trials;
  for (const Kept& kept : guide_.novelties()) {
    if (std::optional<Trial> trial =
            replay_trial(workbench_.generator(), *kept.binding, kept.parent().choices))
      trials.push_back(std::move(*trial));
  }
  return trials;
}

std::vector<std::string> Campaign::probe_notes() const {
  std::vector<std::string> notes;
  for (const Campaign* each : libraries_)
    std::ranges::copy(each->workbench_.probe_notes(), std::back_inserter(notes));
  return notes;
}

Report Campaign::report() const {
  Report report = own_report();
  for (const Campaign* partner : std::span(libraries_).subspan(1)) {
    Report more = partner->own_report();
    std::ranges::copy(more.targets, std::back_inserter(report.targets));
    report.add_counts(more, report.targets.size() - more.targets.size());
    std::ranges::move(more.findings, std::back_inserter(report.findings));
    report.unconfirmed += more.unconfirmed;
    Guide::Summary& summary = report.coverage.summary;
    summary.corpus += more.coverage.summary.corpus;
    std::ranges::transform(summary.features, more.coverage.summary.features, summary.features.begin(),
                           std::plus{});
  }
  report.coverage.notes = probe_notes();
  if (earlier_.targets.empty()) return report;
  // These have the earlier runs' in them already.
  Report whole = earlier_;
  whole.coverage.summary = report.coverage.summary;
  auto differences = std::exchange(report.differences, {});
  auto findings = std::exchange(report.findings, {});
  if (report.totals.calls == 0) report.coverage.timeline.clear();
  whole.targets = report.targets;
  add_run(whole, std::move(report), earlier_.seconds);
  whole.differences = std::move(differences);
  whole.findings = std::move(findings);
  drop_gaps_of_found(whole);
  return whole;
}

Report Campaign::own_report() const {
  std::unique_lock lock(mutex_);
  Report report = counts_;
  backward_passes_.add_gaps(report);
  lock.unlock();
  report.seconds = elapsed();
  std::vector<Milestone>& timeline = report.coverage.timeline;
  if (timeline.empty() || timeline.back().calls < report.totals.calls)
    timeline.push_back({report.seconds, report.totals.calls, report.totals.blocks});
  report.coverage.summary = guide_.summary();
  report.was_interrupted = interrupted();
  report.unconfirmed = triage_.unconfirmed();
  report.findings = triage_.findings();
  for (const auto& [api, reason] : triage_.unsettled()) report.add_gap({api, reason});
  drop_gaps_of_found(report);
  for (Finding& finding : report.findings) {
    const auto others = passing_elsewhere_.find(finding.id);
    if (others == passing_elsewhere_.end()) continue;
    std::ranges::copy_if(others->second, std::back_inserter(finding.passing), [&](const std::string& name) {
      return std::ranges::count(finding.passing, name) == 0;
    });
  }
  if (report.targets.front().side != Side::kNone)
    report.differences = {changes_.contrasts(), {}, changes_.changes()};
  return report;
}

}  // namespace ulpfuzz
