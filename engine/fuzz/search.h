// One library's part of a campaign: what all jobs share about that library, from its calls to its findings.
#pragma once

#include <atomic>
#include <chrono>

#include "core/base/interrupt.h"
#include "engine/fuzz/campaign_plan.h"
#include "engine/fuzz/counters.h"
#include "engine/fuzz/follow_up.h"
#include "engine/programs/memory.h"
#include "engine/run/target_pool.h"
#include "engine/store/state.h"

namespace ulpfuzz {

// Tells every job when the present run of a campaign ends.
struct RunClock {
  // The seconds that the run may take, which may be infinite.
  double limit;
  // Empty until the run begins.
  std::optional<std::chrono::steady_clock::time_point> start;
  std::atomic<bool> is_abandoned = false;

  [[nodiscard]] double elapsed() const {
    return start ? std::chrono::duration<double>(std::chrono::steady_clock::now() - *start).count() : 0;
  }
  [[nodiscard]] bool has_run_out() const { return is_abandoned || interrupted() || elapsed() >= limit; }
};

// Each member is constant or has a lock of its own.
struct Search {
  Search(const Harness& library, const CampaignPlan& whole_plan);

  // Takes the state of earlier runs, and those of their findings that are on this library's targets.
  void recall(LibraryState earlier, const std::vector<Finding>& findings);
  [[nodiscard]] LibraryState state() const;
  // The counts are those of the present run, which has taken `seconds`.
  [[nodiscard]] Results results(double seconds) const;

  const Harness harness;
  // Holds only the APIs of the campaign's shard.
  const CampaignPlan plan;
  const std::vector<TargetInfo> targets;
  // A case makes one call on each target.
  std::atomic<std::int64_t> cases_left;
  Feedback feedback;
  FollowUp follow_up;
  Triage triage;
  LearningQueue learning_queue;
  Counters counters;
  programs::Memory programs;
  // Empty unless the targets are the two sides of a comparison.
  std::optional<ChangeLog> changes;
};

}  // namespace ulpfuzz
