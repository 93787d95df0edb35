// Runs the jobs of a campaign over one or more libraries, and reports for all of them and for earlier runs.
#pragma once

#include <deque>

#include "engine/fuzz/search.h"

namespace ulpfuzz {

class Campaign {
 public:
  // The first library's plan gives the seed, the jobs and the time for all.
  Campaign(const Harness& harness, const CampaignPlan& plan);

  // Call these before `run`, and in this order. Each library also runs the cases of the others.
  void add_library(const Harness& harness, const CampaignPlan& plan);
  // Throws UserError where the earlier runs had other targets.
  void resume(CampaignState earlier);

  // Counts work that came before `run` against the campaign's time.
  void spend(std::chrono::steady_clock::duration time) { time_spent_ = time; }
  // Whether earlier runs have left no time, or no calls.
  [[nodiscard]] bool is_spent() const { return clock_.limit <= 0; }

  // Calls both from this thread: `watch` several times a second, and `save` every few seconds, or as seldom
  // as keeps saving to a hundredth of the time, up to five minutes. A job's exception ends the campaign and
  // is thrown again here; `report` and `state` still have what was found.
  void run(const std::function<void(Results)>& watch, const std::function<void()>& save);
  // These cover all the campaign's runs.
  [[nodiscard]] Results report() const;
  [[nodiscard]] CampaignState state() const;
  [[nodiscard]] ReachedCode code() const;

  // The rest is about the first library. Before `run`, a caller may give it a case to mutate, or give its
  // triage a failure that was seen elsewhere.
  void suggest(const TestCase& test) { searches_.front().feedback.suggest(test); }
  Triage& triage() { return searches_.front().triage; }
  // The cases that were the first to have some feature.
  [[nodiscard]] std::vector<TestCase> corpus() const;

 private:
  void work(int job, std::uint64_t seed);
  // Tries the smallest case of each finding on the other libraries.
  void try_findings_elsewhere();

  RunClock clock_;
  // No call returns on one of the targets, so the jobs drop what they are doing.
  std::atomic<bool> is_futile_ = false;
  std::chrono::steady_clock::duration time_spent_{};
  std::deque<Search> searches_;
  // By a finding's id: the targets of other libraries that get its case right.
  std::map<std::string, std::vector<std::string>> passing_elsewhere_;
  // The findings and the libraries' states have been moved from here to the searches.
  CampaignState earlier_;
};

}  // namespace ulpfuzz
