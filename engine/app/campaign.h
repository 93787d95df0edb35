// The campaign loop: jobs draw, run, judge and triage until the time or the calls run out.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "engine/app/explorer.h"
#include "engine/report/report.h"
#include "engine/search/rounds.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

class Campaign {
 public:
  // The workbench's targets are started.
  Campaign(const Workbench& workbench, std::vector<const Binding*> bindings,
           std::vector<Surveyed> undescribed, const Options& options);

  // Calls `watch` from this thread, several times a second. A job's exception ends the campaign and
  // is thrown again here; `report` still has what was found.
  void run(const std::function<void(Report)>& watch);
  [[nodiscard]] Report report() const;
  // Before it runs: a case to mutate, and the way to its findings for a failure seen elsewhere.
  void suggest(const Trial& trial) { guide_.suggest(trial); }
  Triage& triage() { return triage_; }
  // The cases that were first to do something.
  [[nodiscard]] std::vector<Trial> corpus() const;

 private:
  void work(int job, std::uint64_t seed);
  // Returns what it cost.
  Cost try_large(Examiner& examiner, Examiner& triage_examiner, bool is_huge, Random& random);
  std::vector<Scheduler::Ticket> next_batch(Scheduler& scheduler);
  std::vector<Scheduler::Ticket> next_round(Rounds& rounds);
  // Charges, counts and triages a batch. `meanwhile` is called while it runs.
  std::vector<Exam> run_batch(const std::vector<Scheduler::Ticket>& batch, Scheduler& scheduler,
                              Examiner& examiner, Examiner& triage_examiner,
                              const std::function<void()>& meanwhile = {});
  Explorer::Services services();
  void note_lesson(const Surveyed& api, const Lesson& lesson, const Lab& lab);
  void count(const Scheduler::Ticket& ticket, const Exam& exam);
  [[nodiscard]] double elapsed() const;
  [[nodiscard]] bool is_out_of_time() const;

  const Workbench& workbench_;
  std::vector<const Binding*> bindings_;
  std::int64_t jobs_;
  double seconds_;
  std::atomic<std::int64_t> trials_left_;
  std::atomic<bool> is_abandoned_ = false;
  std::chrono::steady_clock::time_point start_;
  Guide guide_;
  Triage triage_;
  ChangeLog changes_;

  mutable std::mutex mutex_;
  Report counts_;
  Curriculum curriculum_;
};

}  // namespace ulpfuzz
