#include "engine/results/merge.h"

#include <fmt/format.h>

#include <algorithm>

#include "engine/triage/duplicates.h"
#include "engine/triage/extent.h"
#include "engine/triage/failure.h"

namespace ulpfuzz {
namespace {

using Names = std::vector<std::string>;

void add_missing(Names& names, const Names& more) {
  for (const std::string& each : more) {
    if (std::ranges::count(names, each) == 0) names.push_back(each);
  }
}

// Returns the index in `whole` of each target of the run, renaming any whose name another version has.
std::vector<std::size_t> add_targets(Results& whole, Results& run) {
  std::vector<std::size_t> places;
  for (TargetInfo& target : run.targets) {
    auto same = std::ranges::find(whole.targets, target.name, &TargetInfo::name);
    if (same != whole.targets.end() && same->version != target.version) {
      rename_target(run, places.size(), fmt::format("{} ({})", target.name, target.version));
      same = std::ranges::find(whole.targets, target.name, &TargetInfo::name);
    }
    places.push_back(same - whole.targets.begin());
    if (same == whole.targets.end()) whole.targets.push_back(target);
  }
  return places;
}

bool contradict(const Finding& a, const Finding& b) {
  return std::ranges::find_first_of(a.failing, b.passing) != a.failing.end() ||
         std::ranges::find_first_of(b.failing, a.passing) != b.failing.end();
}

void add_differences(Differences& whole, const Differences& run) {
  for (std::size_t i = 0; i < kContrastNames.size(); ++i) {
    whole.of_campaign[i] += run.of_campaign[i];
    whole.of_script[i] += run.of_script[i];
  }
  for (const Change& change : run.changes) {
    const auto is_same = [&](const Change& each) {
      return each.kind == change.kind && each.op == change.op && each.dtypes == change.dtypes;
    };
    const auto same = std::ranges::find_if(whole.changes, is_same);
    if (same == whole.changes.end()) {
      whole.changes.push_back(change);
    } else {
      same->cases += change.cases;
    }
  }
  add_missing(whole.come, run.come);
  add_missing(whole.gone, run.gone);
}

void add_milestones(Results& whole, const std::vector<Milestone>& more, double start) {
  std::vector<Milestone>& timeline = whole.coverage.timeline;
  for (const Milestone& each : more) {
    const Milestone moved{start + each.seconds, whole.totals.calls + each.calls,
                          whole.totals.blocks + each.blocks};
    // Each run has dozens of milestones near its start, too close together for a plot of the whole.
    if (timeline.empty() || &each == &more.back() || moved.calls > timeline.back().calls * 51 / 50)
      timeline.push_back(moved);
  }
}

}  // namespace

void fold_into(Finding& kept, Finding other) {
  if (kept.rank == Rank::kSuspect && other.rank != Rank::kSuspect) {
    other.id = kept.id;
    std::swap(kept, other);
  }
  kept.rank = std::min(kept.rank, other.rank);
  kept.apis.merge(other.apis);
  widen(kept, other);
  kept.sources.merge(other.sources);
  for (const std::string& path : other.modules) kept.add_module(path);
  add_missing(kept.failing, other.failing);
  add_missing(kept.passing, other.passing);
  if (!other.known) kept.known.reset();
}

void add_findings(std::vector<Finding>& all, std::vector<Finding> more, double start) {
  std::set<std::string> ids;
  std::multimap<std::string, std::size_t> by_op;
  for (std::size_t i = 0; i < all.size(); ++i) {
    ids.insert(all[i].id);
    by_op.emplace(all[i].signature.op, i);
  }
  for (Finding& finding : more) {
    Finding* same = nullptr;
    for (auto [each, end] = by_op.equal_range(finding.signature.op); each != end; ++each) {
      Finding& earlier = all[each->second];
      const bool is_like = earlier.id == finding.id || (same == nullptr && same_cause(earlier, finding));
      if (is_like && !contradict(earlier, finding)) same = &earlier;
    }
    if (finding.found_at) *finding.found_at += start;
    if (same != nullptr) {
      fold_into(*same, std::move(finding));
      continue;
    }
    finding.id = claim_id(finding.id, ids);
    all.push_back(std::move(finding));
  }
}

void add_run(Results& whole, Results run, double start) {
  if (whole.targets.empty()) {
    whole.seed = run.seed;
    if (run.differences) whole.differences.emplace();
  }
  const std::vector<std::size_t> places = add_targets(whole, run);
  add_milestones(whole, run.coverage.timeline, start);
  whole.add_counts(run, places);
  whole.seconds = std::max(whole.seconds, start + run.seconds);
  whole.unconfirmed += run.unconfirmed;
  whole.was_interrupted = whole.was_interrupted || run.was_interrupted;
  whole.large_memory = std::max(whole.large_memory, run.large_memory);
  whole.shards.merge(run.shards);
  whole.coverage.feedback.merge(run.coverage.feedback);
  whole.coverage.measured.merge(run.coverage.measured);
  add_missing(whole.coverage.notes, run.coverage.notes);
  if (whole.differences && run.differences) add_differences(*whole.differences, *run.differences);
  add_findings(whole.findings, std::move(run.findings), start);
}

void rename_target(Results& results, std::size_t which, const std::string& name) {
  const std::string before = std::exchange(results.targets[which].name, name);
  for (Finding& finding : results.findings) {
    std::ranges::replace(finding.failing, before, name);
    std::ranges::replace(finding.passing, before, name);
  }
}

void keep_new_blocks(Results& run, const FeatureLists& own, Coverage& seen) {
  constexpr auto kBlocks = static_cast<std::size_t>(Domain::kBlock);
  const std::int64_t before = seen.counts()[kBlocks];
  auto next = own[kBlocks].begin();
  const auto new_among_first = [&](std::int64_t count) {
    const auto end = std::max(next, own[kBlocks].begin() + std::min(count, std::ssize(own[kBlocks])));
    FeatureLists part;
    part[kBlocks].assign(std::exchange(next, end), end);
    seen.add(part);
    return seen.counts()[kBlocks] - before;
  };
  for (Milestone& each : run.coverage.timeline) each.blocks = new_among_first(each.blocks);
  seen.add(own);
  run.totals.blocks = seen.counts()[kBlocks] - before;
}

std::vector<std::string> missing_shards(const Results& results) {
  constexpr int kMostListed = 1000;
  std::set<int> counts;
  for (const std::string& each : results.shards)
    counts.insert(std::atoi(each.c_str() + (each.find('/') + 1)));
  std::vector<std::string> missing;
  for (int i = 1; counts.size() == 1 && i <= std::min(*counts.begin(), kMostListed); ++i) {
    if (std::string name = fmt::format("{}/{}", i, *counts.begin()); !results.shards.contains(name))
      missing.push_back(std::move(name));
  }
  return missing;
}

void add_triaged(Results& results, const Triage& triage) {
  std::ranges::move(triage.findings(), std::back_inserter(results.findings));
  results.unconfirmed += triage.unconfirmed();
  for (const auto& [api, reason] : triage.unsettled()) results.add_gap({api, reason});
}

}  // namespace ulpfuzz
