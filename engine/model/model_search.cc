#include "engine/model/model_search.h"

#include "core/base/time_limit.h"
#include "engine/model/difference_search.h"
#include "engine/results/outcome.h"

namespace ulpfuzz::model {
namespace {

// A comparison replays the model several times, so this many plain runs take about as long.
constexpr std::int64_t kRunsPerComparison = 12;
// A model that has not returned in this many runs on any target is not going to.
constexpr std::int64_t kMostFruitlessRuns = 200;

}  // namespace

void search_model(Session& session) {
  EndingTriage triage(session);
  std::deque<NanSearch> searches;
  std::deque<DifferenceSearch> differences;
  Results& results = session.results;
  for (std::size_t i = 0; i < session.workers.size(); ++i) {
    searches.emplace_back(session, triage, i);
    if (i > 0) differences.emplace_back(session, triage, searches, i);
  }
  try {
    for (ModelWorker& worker : session.workers) {
      for (const Form& form : session.space.forms()) {
        if (worker.info().compiles()) worker.run({uniform_input(form, session.random)});
      }
    }
    session.start_clock();
    const TimeLimit limit(session.plan.seconds.value_or(std::numeric_limits<double>::infinity()));
    // Each search goes next when it has cost least so far, counted in runs so that a seed decides the order.
    std::vector<std::int64_t> costs(searches.size() + differences.size());
    while (!session.is_spent() && (results.totals.valid > 0 || results.totals.calls < kMostFruitlessRuns)) {
      const auto next = static_cast<std::size_t>(std::ranges::min_element(costs) - costs.begin());
      const std::int64_t before = results.totals.calls;
      if (next < searches.size()) {
        searches[next].step();
        costs[next] += (results.totals.calls - before) * std::ssize(searches);
      } else {
        differences[next - searches.size()].step();
        costs[next] += kRunsPerComparison;
      }
    }
  } catch (const OutOfTime&) {
    results.add_gap(
        {kWholeRun, "a run of the model, or the triage of a failure, was unfinished when the time ended"});
  } catch (const Interrupted&) {
    results.was_interrupted = true;
  }
  for (const NanSearch& each : searches) each.add_figures();
  for (const DifferenceSearch& each : differences) each.close();
  session.close();
}

}  // namespace ulpfuzz::model
