// Merges several runs into one result: the parts of a resumed campaign, shards, or a cluster's slices.
#pragma once

#include "engine/results/results.h"
#include "engine/triage/triage.h"

namespace ulpfuzz {

// Adds a run that began `start` seconds into `whole`. Targets merge if their names and versions are equal.
// Findings merge if they share an id or a cause, unless a target fails one and passes the other. All of the
// run's blocks count as new.
void add_run(Results& whole, Results run, double start);

void rename_target(Results& results, std::size_t which, const std::string& name);

// Makes the run count only the blocks that `seen` lacks, and adds the run's features to `seen`. `own` must
// list those features in the order in which the run first saw them.
void keep_new_blocks(Results& run, const FeatureLists& own, Coverage& seen);

// Returns the names, such as "3/4", of the campaign's shards that the results lack.
std::vector<std::string> missing_shards(const Results& results);

// Merges `other`, which has the same cause, into `kept`.
void fold_into(Finding& kept, Finding other);
// Adds findings that were made `start` seconds into the whole. Each joins an earlier one that has its cause.
void add_findings(std::vector<Finding>& all, std::vector<Finding> more, double start = 0);
// Adds the findings of a triage, and a gap for each failure that it left unsettled.
void add_triaged(Results& results, const Triage& triage);

}  // namespace ulpfuzz
