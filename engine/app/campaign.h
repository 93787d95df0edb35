// The campaign loop: jobs draw, run, judge and triage until the time or the calls run out.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "engine/app/workbench.h"
#include "engine/report/report.h"
#include "engine/search/scheduler.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

class Campaign {
 public:
  // The workbench's targets are started.
  Campaign(const Workbench& workbench, std::vector<const Binding*> bindings, const Options& options);

  // Calls `watch` from this thread, several times a second. A job's exception ends the campaign and
  // is thrown again here; `report` still has what was found.
  void run(const std::function<void(const Report&)>& watch);
  [[nodiscard]] Report report() const;

 private:
  void work(std::uint64_t seed);
  std::vector<Scheduler::Ticket> next_batch(Scheduler& scheduler);
  void count(const Scheduler::Ticket& ticket, const Exam& exam, const Features& added);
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

  mutable std::mutex mutex_;
  Report counts_;
};

}  // namespace ulpfuzz
