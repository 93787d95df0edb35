// A campaign whose search runs on a cluster's nodes, in rounds. This process only keeps its state.
#pragma once

#include <deque>

#include "engine/app/campaign_folder.h"
#include "engine/app/workbench.h"

namespace ulpfuzz {

// With a workbench for each library, whose targets are never started here. Returns the exit status.
int fuzz_on_cluster(const std::deque<Workbench>& workbenches, CampaignFolder& folder, const Options& options);

}  // namespace ulpfuzz
