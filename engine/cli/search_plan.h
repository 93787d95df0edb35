// Turns the options of a search into its generator and its plan.
#pragma once

#include "engine/cli/api_selection.h"
#include "engine/fuzz/campaign_plan.h"

namespace ulpfuzz {

// Returns the bytes that one large call may take, or 0 without --large. Throws UserError.
std::int64_t large_memory_for(const Library& library, const LargeTierOptions& options);

// This generator draws only plain calls.
Generator plain_generator(const Library& library, const SearchOptions& options,
                          std::int64_t large_memory = 0);
// This one also draws derivatives, relations and chains, as far as the oracles and the targets take them.
Generator campaign_generator(const ApiSelection& apis, const SearchOptions& options, std::int64_t max_steps,
                             std::int64_t large_memory = 0);

// Returns whether the generator draws derivatives or relations, whose code a target's server can load once
// for all its workers.
bool needs_warm_up(const Generator& generator);

// Each caller adds what only its command has, such as a shard. `coverage` is measured, but does not steer.
CampaignPlan campaign_plan(const ApiSelection& apis, const TargetPool& pool, const SearchOptions& options,
                           const Signals& coverage = {});

// Holds all that one library's campaign is made from. Its targets have started.
struct LibrarySearch {
  Generator generator;
  TargetPool pool;
  Policy policy;
  CampaignPlan plan;

  [[nodiscard]] Harness harness() const { return {pool, generator, policy}; }
};

// Throws UserError where there is nothing to draw, or EnvironmentError.
LibrarySearch start_search(const ApiSelection& apis, const SelectionOptions& selection,
                           const SearchOptions& options, const Host& host, const LargeTierOptions& large = {},
                           const Signals& coverage = {});

}  // namespace ulpfuzz
