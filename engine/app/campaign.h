// One library's search: what its jobs share, from the limits to the findings.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "engine/app/explorer.h"
#include "engine/report/report.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

class Campaign {
 public:
  // The workbench's targets are started.
  Campaign(const Workbench& workbench, std::vector<const Binding*> bindings,
           std::vector<Surveyed> undescribed, const Options& options);

  // Before it runs: the campaign of another library. Each then runs the other's cases too, and this one runs
  // and reports for both.
  void add_partner(Campaign& partner);

  // Calls `watch` from this thread, several times a second. A job's exception ends the campaign and
  // is thrown again here; `report` still has what was found.
  void run(const std::function<void(Report)>& watch);
  [[nodiscard]] Report report() const;
  [[nodiscard]] std::vector<std::string> probe_notes() const;
  // Before it runs: a case to mutate, and the way to its findings for a failure seen elsewhere.
  void suggest(const Trial& trial) { guide_.suggest(trial); }
  Triage& triage() { return triage_; }
  // The cases that were first to do something.
  [[nodiscard]] std::vector<Trial> corpus() const;

 private:
  friend class Job;

  void work(int job, std::uint64_t seed);
  // Tries the smallest case of each finding on the other libraries.
  void ask_partners();
  [[nodiscard]] Report own_report() const;
  void note_lesson(const Surveyed& api, const Lesson& lesson, const Lab& lab);
  void count(const Scheduler::Ticket& ticket, const Exam& exam);
  [[nodiscard]] double elapsed() const;
  [[nodiscard]] bool is_out_of_time() const;

  const Workbench& workbench_;
  // This one, and then its partners.
  std::vector<Campaign*> libraries_ = {this};
  // By a finding's id: the targets of other libraries that get its case right.
  std::map<std::string, std::vector<std::string>> passing_elsewhere_;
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
