// Says what one library's campaign searches, and within which limits.
#pragma once

#include "core/program/feature.h"
#include "engine/learn/survey.h"
#include "engine/store/slices.h"

namespace ulpfuzz {

inline constexpr double kDefaultSeconds = 60;

struct CampaignPlan {
  std::vector<const Binding*> bindings;
  // The campaign learns how to call these APIs as it goes.
  std::vector<Surveyed> surveyed;
  std::uint64_t seed = 0;
  std::int64_t jobs = 1;
  // With neither limit, the campaign runs for kDefaultSeconds.
  std::optional<double> seconds;
  std::optional<std::int64_t> calls;
  // `steering` guides the search. `measured` includes it, and is what the report counts.
  Signals steering;
  Signals measured;
  // With a shard, the campaign takes only that part of the APIs.
  std::optional<Shard> shard;
  // The bytes that one call of the large tier may take, or 0 for no such calls.
  std::int64_t large_memory = 0;
  bool has_near_misses = false;
  // The user has narrowed the campaign to some APIs.
  bool has_chosen_apis = false;
  // The most steps in a generated program, or 0 for no such programs. Only a target that compiles runs them.
  std::int64_t program_steps = 0;
};

}  // namespace ulpfuzz
