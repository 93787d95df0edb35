// What the default probes change: outputs, steady speed and a worker's start, beside a worker with none.
//
// Usage: build/bin/probe_cost TARGET [CASES]
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "engine/cli/api_selection.h"
#include "engine/fuzz/op_source.h"
#include "tests/backends/same_observation.h"

namespace ulpfuzz {
namespace {

using Batch = std::vector<TestCase>;

constexpr int kRounds = 5;

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<Run> run(Target& target, const Batch& batch) {
  std::vector<const Program*> calls;
  for (const TestCase& test : batch) calls.push_back(&test.program);
  target.submit(calls);
  return target.collect();
}

// A guided search, so that its cases include the whole corpus, each compared while its traps still fire.
// Returns the cases that returned.
std::vector<Batch> compare_outputs(const Library& library, const TargetPool& pool, const Signals& signals,
                                   std::size_t cases) {
  const std::unique_ptr<Executor> probed = pool.make_executor(library_policy(), {signals});
  const std::unique_ptr<WorkerTarget> plain = pool.make_target(0, {});
  Feedback feedback(signals, signals, false);
  const Generator generator{*library.catalog, 2048};
  OpSource source(generator, ApiSelection{library}.bindings(), 1, &feedback);
  std::vector<Batch> batches(1);
  std::int64_t different = 0;
  for (std::size_t i = 0; i < cases; ++i) {
    SampledCase sampled = source.draw().value();
    const Evaluation evaluation = probed->execute_one(sampled.test);
    source.settle_case(sampled, evaluation);
    feedback.learn(sampled.test, sampled.lineage, evaluation);
    if (!is_same(evaluation.observations.front(), run(*plain, {sampled.test}).front().observation)) {
      ++different;
      fmt::print("differs: {}, which the oracles {}\n", sampled.test.binding().api,
                 evaluation.fails() ? "fail" : "pass");
    }
    if (evaluation.fails()) continue;
    if (batches.back().size() == kBatchCases) batches.emplace_back();
    batches.back().push_back(std::move(sampled.test));
  }
  const Feedback::Summary summary = feedback.summary();
  fmt::print("{} cases, a corpus of {}, {} blocks: {} outputs differ\n", cases, summary.corpus,
             summary.features.front(), different);
  return batches;
}

// The two take turns, batch by batch and in either order, so that both meet the same noise.
void compare_speed(Target& probed, Target& plain, const std::vector<Batch>& batches) {
  std::vector<double> ratios;
  for (int round = 0; round <= kRounds; ++round) {
    std::map<Target*, double> seconds;
    std::array order = {&probed, &plain};
    for (const Batch& batch : batches) {
      for (Target* target : order) seconds[target] += seconds_of([&] { run(*target, batch); });
      std::swap(order[0], order[1]);
    }
    const bool is_warm = round > 0;
    if (is_warm) ratios.push_back(seconds[&probed] / seconds[&plain]);
  }
  std::sort(ratios.begin(), ratios.end());
  fmt::print("steady time, probed over plain: {:.3f} (from {:.3f} to {:.3f} in {} rounds)\n",
             ratios[kRounds / 2], ratios.front(), ratios.back(), kRounds);
}

void measure(const std::string& target, std::size_t cases) {
  const Library library = load_library({parse_target_spec(target)}, "", {}, {});
  const TargetPool pool = start_targets(library, {});
  const Signals signals = SearchOptions{}.feedback;
  const auto plain = pool.make_target(0, {});
  const auto first = pool.make_target(0, {signals});
  const auto later = pool.make_target(0, {signals});
  const double plain_start = seconds_of([&] { plain->ensure_worker(); });
  const double first_start = seconds_of([&] { first->ensure_worker(); });
  fmt::print("a worker starts in {:.3f} s plain, {:.3f} s as the first probed, {:.3f} s as a later one\n",
             plain_start, first_start, seconds_of([&] { later->ensure_worker(); }));
  compare_speed(*later, *plain, compare_outputs(library, pool, signals, cases));
  for (const std::string& note : pool.probe_notes()) fmt::print("note: {}\n", note);
}

}  // namespace
}  // namespace ulpfuzz

int main(int count, char** arguments) {
  try {
    if (count < 2) throw std::runtime_error("usage: probe_cost TARGET [CASES]");
    ulpfuzz::measure(arguments[1], count > 2 ? std::stoul(arguments[2]) : 30'000);
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 2;
  }
}
