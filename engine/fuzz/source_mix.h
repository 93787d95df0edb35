// Puts one job's sources together: which there are, their shares of the cost, and the workers that they use.
#pragma once

#include <deque>

#include "engine/fuzz/op_source.h"
#include "engine/fuzz/scheduler.h"
#include "engine/fuzz/search.h"

namespace ulpfuzz {

struct Workers {
  std::unique_ptr<Executor> search;
  // Triage keeps asking for fresh processes, while the search needs its caches and compiled kernels warm.
  // Triage's workers have no probe, so nothing that a probe causes can become a finding.
  std::unique_ptr<Executor> triage;
};

// Says where a source's batches run and are counted.
struct Route {
  Search& search;
  Workers& workers;
  // Whether a call that outlasts the campaign may be a hang, and is not just slow.
  bool expects_quick_calls = false;
  // A batch is run and settled while no other is under way.
  bool runs_alone = false;
  // Empty for a source whose share does not depend on what it finds.
  std::optional<Approach> approach;

  [[nodiscard]] Route as(Approach chosen) const {
    return {search, workers, expects_quick_calls, runs_alone, chosen};
  }
};

struct SourceMix {
  std::deque<Workers> workers;
  Scheduler scheduler;
  std::map<const Source*, Route> routes;
};

// `job` counts from 0.
SourceMix mix_sources(std::deque<Search>& searches, int job, std::uint64_t seed);

// Targets that compile nothing resample the ops that `feedback` finds saturated, and none without it.
Strategy strategy_for(const Compilation& compilation, const Feedback* feedback);

}  // namespace ulpfuzz
