// One thread's part in a campaign: it draws, runs, judges and triages a batch at a time.
#pragma once

#include "engine/app/campaign.h"
#include "engine/search/refills.h"
#include "engine/search/rounds.h"

namespace ulpfuzz {

class Job {
 public:
  using Batch = std::vector<Scheduler::Ticket>;

  // `form_cost` is the most that any target which gets its cases pays for a new form.
  Job(Campaign& campaign, int ordinal, std::uint64_t seed, Cost form_cost);

  // Runs a batch, and passes it to `share`. False once the described APIs have no more.
  bool step(const std::function<void(const Batch&)>& share);
  // Runs those cases of another library's batch that this one has an API for.
  void follow(const Batch& batch);
  void explore_alone() { explorer_.run_alone(); }

 private:
  Batch draw_batch();
  Batch next_batch(Scheduler& scheduler);
  // Cut to the calls that are left.
  Batch within_limit(Batch batch);
  // Counts and triages a batch, and charges its scheduler if it has one. `meanwhile` is called while it runs.
  std::vector<Exam> run_batch(const Batch& batch, Scheduler* scheduler, Examiner& examiner,
                              Examiner& triage_examiner, const std::function<void()>& meanwhile = {});
  // The same, for a batch that nothing needs afterwards.
  std::vector<Exam> run_and_retire(Batch batch, Scheduler* scheduler, Examiner& examiner,
                                   Examiner& triage_examiner);
  Explorer::Services services();
  void keep_large_pace(const std::vector<Exam>& exams);
  // Returns what it cost.
  Cost try_large(bool is_huge);

  Campaign& campaign_;
  const Workbench& workbench_;
  std::unique_ptr<Examiner> examiner_;
  // Triage keeps asking for fresh processes, and the search needs its caches and compiled kernels warm. Its
  // workers have no probe, so nothing that a probe causes can become a finding.
  std::unique_ptr<Examiner> triage_examiner_;
  Scheduler scheduler_;
  // One of these two.
  std::optional<Rounds> rounds_;
  std::optional<Refills> refills_;
  Explorer explorer_;
  // Drawn while the last batch ran.
  Batch next_;
  // One job alone makes large calls, so that one budget holds. They cost it as much as its others do.
  bool makes_large_;
  Random large_random_;
  // Apart for long extents and huge tensors, since one of those costs as much as a thousand of these.
  std::array<Cost, 2> large_credit_ = {};
};

}  // namespace ulpfuzz
