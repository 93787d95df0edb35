// What the default probes change: outputs, steady speed and a worker's start, beside a worker with none.
//
// Usage: build/bin/probe_cost TARGET [CASES]
#include <fmt/format.h>

#include <algorithm>
#include <chrono>

#include "engine/app/workbench.h"
#include "engine/search/scheduler.h"
#include "tests/backends/same_observation.h"

namespace ulpfuzz {
namespace {

using Batch = std::vector<Trial>;

constexpr int kRounds = 5;

template <class Work>
double seconds_of(Work work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

std::vector<Run> run(Target& target, const Batch& batch) {
  std::vector<const Call*> calls;
  for (const Trial& trial : batch) calls.push_back(&trial.call);
  target.submit(calls);
  return target.collect();
}

// A guided search, so that its cases include the whole corpus, each compared while its traps still fire.
// Returns the cases that returned.
std::vector<Batch> compare_outputs(const Workbench& workbench, const Signals& signals, std::size_t cases) {
  const std::unique_ptr<Examiner> probed = workbench.make_examiner({signals});
  const std::unique_ptr<WorkerTarget> plain = workbench.make_target(0, {});
  Guide guide(signals, signals, false);
  Scheduler scheduler(workbench.generator(), workbench.bindings(), 1, &guide);
  std::vector<Batch> batches(1);
  std::int64_t different = 0;
  for (std::size_t i = 0; i < cases; ++i) {
    Scheduler::Ticket ticket = scheduler.next().value();
    const Exam exam = probed->examine_one(ticket.trial);
    scheduler.settle(ticket, exam);
    guide.learn(ticket.trial, ticket.origin, exam);
    if (!is_same(exam.observations.front(), run(*plain, {ticket.trial}).front().observation)) {
      ++different;
      fmt::print("differs: {}, which the oracles {}\n", ticket.trial.binding().api,
                 exam.fails() ? "fail" : "pass");
    }
    if (exam.fails()) continue;
    if (batches.back().size() == kBatchTrials) batches.emplace_back();
    batches.back().push_back(std::move(ticket.trial));
  }
  const Guide::Summary summary = guide.summary();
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
  Options options;
  options.targets = {target};
  options.max_elements = 2048;
  Workbench workbench(options);
  workbench.start_targets();
  const auto plain = workbench.make_target(0, {});
  const auto first = workbench.make_target(0, {options.feedback});
  const auto later = workbench.make_target(0, {options.feedback});
  const double plain_start = seconds_of([&] { plain->ensure_worker(); });
  const double first_start = seconds_of([&] { first->ensure_worker(); });
  fmt::print("a worker starts in {:.3f} s plain, {:.3f} s as the first probed, {:.3f} s as a later one\n",
             plain_start, first_start, seconds_of([&] { later->ensure_worker(); }));
  compare_speed(*later, *plain, compare_outputs(workbench, options.feedback, cases));
  for (const std::string& note : workbench.probe_notes()) fmt::print("note: {}\n", note);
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
