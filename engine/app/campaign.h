// One library's search: what its jobs share, from the limits to the findings.
#pragma once

#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>

#include "engine/app/backward_passes.h"
#include "engine/app/explorer.h"
#include "engine/state/state.h"

namespace ulpfuzz {

inline constexpr double kDefaultSeconds = 60;

class Campaign {
 public:
  // The workbench's targets are started. With a shard, it takes only its part of the APIs.
  Campaign(const Workbench& workbench, std::vector<const Binding*> bindings,
           std::vector<Surveyed> undescribed, const Options& options);

  // Before it runs: the campaign of another library. Each then runs the other's cases too, and this one runs
  // and reports for both.
  void add_partner(Campaign& partner);

  // Before it runs, and once it has its partners. Throws UserError where the targets are others.
  void resume(CampaignState earlier);
  // Before it runs: work that came first and counts against its time.
  void spend(std::chrono::steady_clock::duration time) { time_spent_ = time; }
  // Whether earlier runs have left it no time, or no calls.
  [[nodiscard]] bool is_spent() const { return seconds_ <= 0; }

  // Calls both from this thread: `watch` several times a second, and `save` every few seconds, or as seldom
  // as keeps that to a hundredth of the time, up to five minutes. A job's exception ends the campaign and is
  // thrown again here; `report` and `state` still have what was found.
  void run(const std::function<void(Report)>& watch, const std::function<void()>& save);
  // Of all its runs.
  [[nodiscard]] Report report() const;
  [[nodiscard]] CampaignState state() const;
  [[nodiscard]] ReachedCode code() const;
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
  void recall(LibraryState earlier, const std::vector<Finding>& findings);
  [[nodiscard]] Report own_report() const;
  void note_lesson(const Surveyed& api, const Lesson& lesson, const Lab& lab);
  void count(const Scheduler::Ticket& ticket, const Exam& exam);
  void note_unfinished_call();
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
  std::chrono::steady_clock::duration time_spent_{};
  // Empty until it runs.
  std::optional<std::chrono::steady_clock::time_point> start_;
  // Of earlier runs. Their findings are triage's again.
  Report earlier_;
  ReachedCode earlier_code_;
  std::int64_t earlier_runs_ = 0;
  Guide guide_;
  Triage triage_;
  ChangeLog changes_;

  mutable std::mutex mutex_;
  Report counts_;
  BackwardPasses backward_passes_;
  Curriculum curriculum_;
};

}  // namespace ulpfuzz
