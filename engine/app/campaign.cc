#include "engine/app/campaign.h"

#include <algorithm>
#include <future>
#include <random>
#include <thread>
#include <utility>

#include "engine/call/interrupt.h"
#include "engine/call/text.h"
#include "engine/generate/tiling.h"

namespace ulpfuzz {
namespace {

using namespace std::chrono_literals;

// Bounds the memory of a batch of long cases.
constexpr Cost kBatchCost = 25'000;
constexpr double kDefaultSeconds = 60;
// In calls. Each later one is a quarter further, so a day's campaign has about seventy.
constexpr std::int64_t kFirstMilestone = 100;
// A draw mostly misses for an op that has no axis to repeat, or too little memory.
constexpr int kLargeTries = 50;
constexpr double kPauseOverWatching = 40;

}  // namespace

Campaign::Campaign(const Workbench& workbench, std::vector<const Binding*> bindings,
                   std::vector<Surveyed> undescribed, const Options& options)
    : workbench_(workbench),
      bindings_(std::move(bindings)),
      jobs_(options.job_count()),
      seconds_(options.seconds.value_or(options.calls ? std::numeric_limits<double>::infinity()
                                                      : kDefaultSeconds)),
      guide_(options.feedback, options.measured(), options.calls && jobs_ == 1),
      triage_(workbench.generator(), bindings_),
      counts_{options.seed.value_or(std::random_device{}()), workbench.targets()},
      curriculum_(std::move(undescribed), workbench.generator().catalog, counts_.seed) {
  const std::int64_t calls = options.calls.value_or(std::numeric_limits<std::int64_t>::max());
  trials_left_ = std::max<std::int64_t>(calls / std::ssize(counts_.targets), 1);
  counts_.large_memory = workbench.large_memory();
  counts_.coverage = {options.feedback, options.measured()};
  for (const Binding* binding : bindings_)
    counts_.apis[binding->api].has_reference |= binding->op->has_reference();
  for (const Surveyed& each : curriculum_.apis()) counts_.apis[each.api].source = each.source();
}

double Campaign::elapsed() const {
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
}

bool Campaign::is_out_of_time() const { return is_abandoned_ || interrupted() || elapsed() >= seconds_; }

void Campaign::run(const std::function<void(Report)>& watch) {
  // The first probed worker copies the library's code for all, which is part of starting up.
  for (std::size_t i = 0; i < counts_.targets.size(); ++i)
    workbench_.make_target(i, {counts_.coverage.measured})->ensure_worker();
  start_ = std::chrono::steady_clock::now();
  Random seeds(counts_.seed);
  std::vector<std::future<void>> jobs;
  std::chrono::duration<double> pause = 200ms;
  try {
    for (int i = 0; i < jobs_; ++i)
      jobs.push_back(std::async(std::launch::async, &Campaign::work, this, i, seeds.next()));
    for (std::future<void>& job : jobs) {
      while (job.wait_for(pause) != std::future_status::ready) {
        const double before = elapsed();
        watch(report());
        // A report of thousands of APIs takes a while to write, and that time is taken from the search.
        pause = std::chrono::duration<double>(std::max(0.2, kPauseOverWatching * (elapsed() - before)));
      }
      job.get();
    }
  } catch (...) {
    is_abandoned_ = true;
    throw;
  }
}

std::vector<Scheduler::Ticket> Campaign::next_batch(Scheduler& scheduler) {
  std::vector<Scheduler::Ticket> batch;
  for (Cost cost = 0; batch.size() < kBatchTrials && cost < kBatchCost && trials_left_ > 0;) {
    std::optional<Scheduler::Ticket> ticket = scheduler.next();
    if (!ticket || trials_left_-- <= 0) break;
    cost += least_cost(ticket->trial);
    batch.push_back(std::move(*ticket));
  }
  return batch;
}

std::vector<Scheduler::Ticket> Campaign::next_round(Rounds& rounds) {
  std::vector<Scheduler::Ticket> batch = rounds.next();
  const std::int64_t left = trials_left_.fetch_sub(std::ssize(batch));
  batch.resize(std::clamp<std::int64_t>(left, 0, std::ssize(batch)));
  return batch;
}

Cost Campaign::try_large(Examiner& examiner, Examiner& triage_examiner, bool is_huge, Random& random) {
  for (int i = 0; i < kLargeTries; ++i) {
    const Binding& binding = *bindings_[random.next() % bindings_.size()];
    std::optional<Trial> trial = draw_large_trial(workbench_.generator(), binding, is_huge, random);
    if (!trial || trials_left_-- <= 0) continue;
    const Scheduler::Ticket ticket{std::move(*trial)};
    const Exam exam = examiner.examine_one(ticket.trial);
    count(ticket, exam);
    triage_.consider(ticket.trial, exam, triage_examiner, is_out_of_time());
    return exam.cost;
  }
  return kBatchCost;
}

std::vector<Exam> Campaign::run_batch(const std::vector<Scheduler::Ticket>& batch, Scheduler& scheduler,
                                      Examiner& examiner, Examiner& triage_examiner,
                                      const std::function<void()>& meanwhile) {
  std::vector<const Trial*> trials;
  trials.reserve(batch.size());
  for (const Scheduler::Ticket& ticket : batch) trials.push_back(&ticket.trial);
  std::vector<Exam> exams = examiner.examine(trials, Depth::kWide, meanwhile);
  for (std::size_t i = 0; i < batch.size(); ++i) {
    // A round is charged as its graph is drawn.
    if (!examiner.compiles()) scheduler.settle(batch[i], exams[i]);
    count(batch[i], exams[i]);
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    triage_.consider(batch[i].trial, exams[i], triage_examiner, is_out_of_time());
    if (examiner.compares() && !batch[i].is_repeat)
      changes_.consider(batch[i].trial, exams[i], triage_examiner);
  }
  return exams;
}

Explorer::Services Campaign::services() {
  return {[this](Scheduler& scheduler, Examiner& examiner, Examiner& triage_examiner) {
            return run_batch(next_batch(scheduler), scheduler, examiner, triage_examiner);
          },
          std::bind_front(&Campaign::note_lesson, this),
          [this] { return is_out_of_time() || trials_left_ <= 0; }};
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
  try {
    const std::unique_ptr<Examiner> examiner = workbench_.make_examiner({counts_.coverage.measured, job});
    // Triage keeps asking for fresh processes, and the search needs its caches and compiled kernels warm.
    // Its workers have no probe, so nothing that a probe causes can become a finding.
    const std::unique_ptr<Examiner> triage_examiner = workbench_.make_examiner({{}, job});
    // A mutant would need compiling again.
    const bool compiles = examiner->compiles();
    Scheduler scheduler(workbench_.generator(), bindings_, seed, compiles ? nullptr : &guide_);
    Rounds rounds(scheduler, workbench_.generator(), seed + 1);
    Explorer explorer(workbench_, bindings_, curriculum_, guide_, {counts_.coverage.measured, job}, seed + 2,
                      services());
    const auto draw_batch = [&] { return compiles ? next_round(rounds) : next_batch(scheduler); };
    // One job alone makes large calls, so that one budget holds. They cost it as much as its others do.
    const bool makes_large = job == 0 && workbench_.large_memory() > 0;
    Random large_random(~seed);
    // Apart for long extents and huge tensors, since one of those costs as much as a thousand of these.
    std::array<Cost, 2> large_credit = {};
    for (std::vector<Scheduler::Ticket> next = draw_batch(); !is_out_of_time() && !next.empty();) {
      const std::vector<Scheduler::Ticket> batch = std::exchange(next, {});
      const std::vector<Exam> exams =
          run_batch(batch, scheduler, *examiner, *triage_examiner, [&] { next = draw_batch(); });
      for (const Exam& exam : exams) {
        if (exam.ended_worker()) rounds.abandon();
        for (Cost& credit : large_credit) credit += exam.cost / 2;
      }
      explorer.keep_pace(exams);
      for (std::size_t tier = 0; makes_large && tier < large_credit.size(); ++tier) {
        while (large_credit[tier] > 0 && !is_out_of_time())
          large_credit[tier] -= try_large(*examiner, *triage_examiner, tier == 1, large_random);
      }
    }
    explorer.run_alone();
  } catch (const Interrupted&) {
    return;
  } catch (...) {
    is_abandoned_ = true;
    throw;
  }
}

void Campaign::count(const Scheduler::Ticket& ticket, const Exam& exam) {
  const Features added = guide_.learn(ticket.trial, ticket.origin, exam);
  const std::lock_guard lock(mutex_);
  Tally& totals = counts_.totals;
  counts_.count(ticket.trial, exam, ticket.is_repeat);
  for (Tally* tally : {&totals, &counts_.apis[ticket.trial.binding().api].tally})
    tally->blocks += std::ranges::count(added, Domain::kBlock, &Feature::domain);
  std::vector<Milestone>& timeline = counts_.coverage.timeline;
  if (totals.calls >= (timeline.empty() ? kFirstMilestone : timeline.back().calls * 5 / 4))
    timeline.push_back({elapsed(), totals.calls, totals.blocks});
}

std::vector<Trial> Campaign::corpus() const {
  std::vector<Trial> trials;
  for (const Kept& kept : guide_.novelties()) {
    if (std::optional<Trial> trial = replay_trial(workbench_.generator(), *kept.binding, kept.parent.choices))
      trials.push_back(std::move(*trial));
  }
  return trials;
}

Report Campaign::report() const {
  std::unique_lock lock(mutex_);
  Report report = counts_;
  lock.unlock();
  report.seconds = elapsed();
  std::vector<Milestone>& timeline = report.coverage.timeline;
  if (timeline.empty() || timeline.back().calls < report.totals.calls)
    timeline.push_back({report.seconds, report.totals.calls, report.totals.blocks});
  report.coverage.summary = guide_.summary();
  report.coverage.notes = workbench_.probe_notes();
  report.was_interrupted = interrupted();
  report.unconfirmed = triage_.unconfirmed();
  report.findings = triage_.findings();
  if (report.targets.front().side != Side::kNone)
    report.differences = {changes_.contrasts(), {}, changes_.changes()};
  return report;
}

}  // namespace ulpfuzz
