#include "engine/fuzz/job.h"

#include "core/base/time_limit.h"
#include "engine/fuzz/source_mix.h"
#include "engine/results/outcome.h"

namespace ulpfuzz {
namespace {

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

std::vector<Evaluation> execute(const Batch& batch, const Route& route, Scheduler& scheduler) {
  if (batch.empty()) return {};
  std::vector<const TestCase*> tests;
  for (const SampledCase& sampled : batch) tests.push_back(&sampled.test);
  try {
    return route.workers.search->execute(tests, Precision::kExtended, [&] {
      if (route.search.cases_left > 0) scheduler.draw_ahead();
    });
  } catch (const OutOfTime&) {
    if (route.expects_quick_calls)
      route.search.counters.add_gap({kWholeRun,
                                     "a call was still running when the time ended, and may hang; give more "
                                     "--time, or a shorter --timeout"});
    throw;
  }
}

void record(const Batch& batch, const std::vector<Evaluation>& evaluations, const Route& route,
            const RunClock& clock) {
  Search& search = route.search;
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const Features added = search.feedback.learn(batch[i].test, batch[i].lineage, evaluations[i]);
    search.counters.count(batch[i], evaluations[i], added, clock.elapsed());
  }
  for (std::size_t i = 0; i < batch.size(); ++i) {
    const auto past = [&] {
      Recent recent = route.workers.search->recent();
      remember({batch.begin(), batch.begin() + static_cast<std::ptrdiff_t>(i)}, evaluations, recent);
      return recent.history();
    };
    search.triage.consider(batch[i].test, evaluations[i], *route.workers.triage, clock.has_run_out(), past);
    if (search.changes && !batch[i].is_repeat && !is_short_of_time())
      search.changes->consider(batch[i].test, evaluations[i], *route.workers.triage);
  }
}

}  // namespace

void run_job(std::deque<Search>& searches, const RunClock& clock, int job, std::uint64_t seed) {
  SourceMix mix = mix_sources(searches, job, seed);
  const auto has_calls = [](const Search& each) { return each.cases_left > 0; };
  while (!clock.has_run_out() && std::ranges::any_of(searches, has_calls)) {
    std::optional<Scheduler::Turn> turn = mix.scheduler.next();
    if (!turn) return;
    Batch& batch = turn->batch;
    const Route& route = mix.routes.at(turn->source);
    const std::int64_t left = route.search.cases_left.fetch_sub(std::ssize(batch));
    if (left <= 0) {
      mix.scheduler.remove_source();
      continue;
    }
    batch.resize(std::min(left, std::ssize(batch)));
    const std::vector<Evaluation> evaluations = execute(batch, route, mix.scheduler);
    mix.scheduler.settle(batch, evaluations);
    record(batch, evaluations, route, clock);
    remember(std::move(batch), evaluations, route.workers.search->recent());
  }
}

}  // namespace ulpfuzz
