#include "engine/fuzz/job.h"

#include <utility>

#include "core/base/time_limit.h"
#include "engine/fuzz/source_mix.h"
#include "engine/results/outcome.h"

namespace ulpfuzz {
namespace {

constexpr double kLeastFactorOfLearning = 0.5;

// The calls that the worker survived join its recent ones.
void remember(Batch batch, const std::vector<Evaluation>& evaluations, Recent& recent) {
  for (std::size_t i = 0; i < batch.size(); ++i) {
    if (evaluations[i].ended_worker()) continue;
    if (batch[i].original != nullptr && batch[i].test.is_resampled) {
      recent.add(batch[i].original, batch[i].test.drawn.tensors());
    } else {
      recent.add(std::move(batch[i].test));
    }
  }
}

// A batch between being drawn and being settled.
struct Underway {
  Scheduler::Turn turn;
  const Route* route;
  std::vector<const TestCase*> tests;
  std::vector<Evaluation> evaluations;

  [[nodiscard]] Executor& executor() const { return *route->workers.search; }
};

// Waits for the workers, by `work`.
template <class Work>
void await(const Route& route, Work work) {
  try {
    work();
  } catch (const OutOfTime&) {
    if (route.expects_quick_calls)
      route.search.counters.add_gap({kWholeRun,
                                     "a call was still running when the time ended, and may hang; give more "
                                     "--time, or a shorter --timeout"});
    throw;
  }
}

void record(const Batch& batch, const std::vector<Evaluation>& evaluations, const Route& route,
            const RunClock& clock, std::deque<Search>& searches) {
  Search& search = route.search;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Features added = search.feedback.learn(batch[i].test, batch[i].lineage, evaluations[i]);
    search.counters.count(batch[i], evaluations[i], added, clock.elapsed());
    search.follow_up.take_case(batch[i].test, evaluations[i], added);
  }
  if (const auto& servers = search.harness.pool.servers(); search.changes)
    search.feedback.compare_code(servers.front()->probes(), servers.back()->probes());
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const auto past = [&] {
      Recent recent = route.workers.search->recent();
      remember({batch.begin(), batch.begin() + static_cast<std::ptrdiff_t>(i)}, evaluations, recent);
      return recent.history();
    };
    const std::vector<Finding> made = search.triage.consider(
        batch[i].test, evaluations[i], *route.workers.triage, clock.has_run_out(), past);
    search.follow_up.reward(batch[i], route.approach, evaluations[i].cost, made);
    for (const Finding& finding : made) {
      for (Search& each : searches) each.follow_up.take_finding(finding, finding.saved);
    }
    if (search.changes && !batch[i].is_repeat && !is_short_of_time())
      search.changes->consider(batch[i].test, evaluations[i], *route.workers.triage);
  }
}

// While the workers run one batch, the job judges the batch before it and draws the batch after it.
class Job {
 public:
  Job(std::deque<Search>& searches, const RunClock& clock, int job, std::uint64_t seed)
      : searches_(searches), clock_(clock), mix_(mix_sources(searches, job, seed)) {}

  void run() {
    // Triage may use up the time while a batch runs. That batch is dropped, and is not taken for a hang.
    while (!is_past_time_limit()) {
      std::optional<Underway> next = draw();
      if (!next && !running_) return;
      std::optional<Underway> ran = std::exchange(running_, std::nullopt);
      if (ran) await(*ran->route, [&] { ran->evaluations = ran->executor().collect(ran->tests); });
      if (next && !next->route->runs_alone) {
        await(*next->route, [&] { next->executor().submit(next->tests); });
        running_ = std::exchange(next, std::nullopt);
      }
      if (ran) {
        ran->executor().evaluate(ran->tests, ran->evaluations);
        settle(*ran);
      }
      if (next && !clock_.has_run_out()) run_alone(*next);
    }
  }

 private:
  // Empty where the campaign is over, or no source has anything to do for now.
  std::optional<Underway> draw() {
    const auto has_calls = [](const Search& each) { return each.cases_left > 0; };
    while (!clock_.has_run_out() && std::ranges::any_of(searches_, has_calls)) {
      std::optional<Scheduler::Turn> turn = mix_.scheduler.next();
      if (!turn) break;
      const Route& route = mix_.routes.at(turn->source);
      const std::int64_t left = route.search.cases_left.fetch_sub(std::ssize(turn->batch));
      if (left <= 0) {
        mix_.scheduler.remove_source(*turn);
        continue;
      }
      turn->batch.resize(std::min(left, std::ssize(turn->batch)));
      Underway drawn{std::move(*turn), &route};
      for (const SampledCase& sampled : drawn.turn.batch) drawn.tests.push_back(&sampled.test);
      return drawn;
    }
    return std::nullopt;
  }

  void run_alone(Underway& batch) {
    if (!batch.tests.empty())
      await(*batch.route, [&] { batch.evaluations = batch.executor().execute(batch.tests); });
    settle(batch);
  }

  void reweigh(const Scheduler::Turn& turn, const Route& route) {
    if (!route.approach) return;
    const double factor = route.search.follow_up.factor(*route.approach);
    if (route.approach != Approach::kUndescribed) return mix_.scheduler.scale_source(turn, factor);
    // Learning shares that group, and an API that is not learned yet has had no chance to show a bug.
    mix_.scheduler.scale_group(
        turn, route.search.learning_queue.is_exhausted() ? factor : std::max(factor, kLeastFactorOfLearning));
  }

  void settle(Underway& batch) {
    mix_.scheduler.settle(batch.turn, batch.evaluations);
    record(batch.turn.batch, batch.evaluations, *batch.route, clock_, searches_);
    reweigh(batch.turn, *batch.route);
    remember(std::move(batch.turn.batch), batch.evaluations, batch.executor().recent());
  }

  std::deque<Search>& searches_;
  const RunClock& clock_;
  SourceMix mix_;
  std::optional<Underway> running_;
};

}  // namespace

void run_job(std::deque<Search>& searches, const RunClock& clock, int job, std::uint64_t seed) {
  Job(searches, clock, job, seed).run();
}

}  // namespace ulpfuzz
