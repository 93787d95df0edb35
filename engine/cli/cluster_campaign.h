// Runs the search of a campaign on a cluster's nodes, in rounds. This process only keeps its state.
#pragma once

#include "engine/cli/reporter.h"

namespace ulpfuzz {

// There is a selection for each library, whose targets are never started here. `globs` are those of --api.
// Returns the results, which have been written too.
Results run_on_cluster(const std::string& address, const std::vector<ApiSelection>& selections,
                       const std::vector<std::string>& globs, const SearchOptions& options,
                       CampaignFolder& folder, const Reporter& reporter);

}  // namespace ulpfuzz
