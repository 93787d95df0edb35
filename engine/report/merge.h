// Several runs as one report: the parts of a resumed campaign, shards, or a cluster's slices.
#pragma once

#include "engine/report/report.h"

namespace ulpfuzz {

// Adds a run that began `start` seconds into `whole`. Targets are one where their names and versions are.
// Findings are one where their ids or causes are, unless a target fails the one and passes the other.
// The run's blocks count as new.
void add_run(Report& whole, Report run, double start);

void rename_target(Report& report, std::size_t which, const std::string& name);

// Makes the run's counts of blocks those that `seen` lacks, and adds its features there. `own` are in the
// order seen.
void keep_new_blocks(Report& run, const FeatureLists& own, Coverage& seen);

// Such as "3/4", for the shards of a campaign that the report lacks.
std::vector<std::string> missing_shards(const Report& report);

}  // namespace ulpfuzz
