#include "engine/store/slices.h"

#include <xxhash.h>

#include "engine/results/merge.h"

namespace ulpfuzz {
namespace {

bool belongs(const std::string& op, const OpMemory& memory, Shard shard, const Slicer& slicer) {
  if (slicer.is_described(op)) return slicer.has_op(shard, op);
  return !memory.cases.empty() && Slicer::has_api(shard, memory.cases.front().api);
}

void keep_larger(auto& whole, const auto& more) {
  for (const auto& [key, value] : more) whole[key] = std::max(whole[key], value);
}

void absorb_library(LibraryState& whole, LibraryState slice, Shard shard, const Slicer& slicer) {
  Coverage coverage;
  coverage.add(whole.search.features);
  coverage.add(slice.search.features);
  whole.search.features = coverage.lists();
  whole.search.mutators = std::move(slice.search.mutators);
  for (auto& [op, memory] : slice.search.ops) {
    if (belongs(op, memory, shard, slicer)) whole.search.ops[op] = std::move(memory);
  }
  for (auto& [api, descriptions] : slice.inferences) whole.inferences[api] = std::move(descriptions);
  keep_larger(whole.triage.sightings, slice.triage.sightings);
  keep_larger(whole.triage.worst_ulps, slice.triage.worst_ulps);
}

Feedback::Summary summary_of(const CampaignState& state) {
  Feedback::Summary summary;
  for (const auto& [name, library] : state.libraries) {
    for (std::size_t i = 0; i < summary.features.size(); ++i)
      summary.features[i] += std::ssize(library.search.features[i]);
    for (const auto& [op, memory] : library.search.ops) summary.corpus += std::ssize(memory.cases);
  }
  return summary;
}

}  // namespace

Slicer::Slicer(const std::vector<const Binding*>& selected) {
  for (const Binding* binding : selected) places_[binding->op->name] = 0;
  std::int64_t next = 0;
  for (auto& [op, place] : places_) place = next++;
}

bool Slicer::has_op(Shard shard, const std::string& op) const {
  return places_.at(op) % shard.count == shard.number - 1;
}

// Only the API's name decides, since two hosts' surveys may list slightly different APIs.
bool Slicer::has_api(Shard shard, const std::string& api) {
  return static_cast<std::int64_t>(XXH3_64bits(api.data(), api.size()) >> 1U) % shard.count ==
         shard.number - 1;
}

CampaignState slice_of(const CampaignState& whole, Shard shard, const Slicers& slicers) {
  CampaignState slice{
      whole.command, whole.settings, whole.runs, {whole.report.seed, whole.report.targets}, whole.libraries};
  slice.report.findings = whole.report.findings;
  for (auto& [name, library] : slice.libraries) {
    const Slicer& slicer = slicers.at(name);
    std::erase_if(library.search.ops,
                  [&](const auto& each) { return !belongs(each.first, each.second, shard, slicer); });
  }
  return slice;
}

void absorb(CampaignState& whole, CampaignState slice, Shard shard, const Slicers& slicers, double start) {
  for (auto& [name, library] : slice.libraries)
    absorb_library(whole.libraries[name], std::move(library), shard, slicers.at(name));
  for (const auto& [target, objects] : slice.code) {
    for (const auto& [path, object] : objects) add_reached(whole.code[target][path], object);
  }
  slice.report.coverage.timeline.clear();
  slice.report.shards.clear();
  Results& results = whole.report;
  add_run(results, std::move(slice.report), start);
  // Slices that run side by side reach much of the same code.
  results.coverage.summary = summary_of(whole);
  results.totals.blocks = results.coverage.summary.features[static_cast<std::size_t>(Domain::kBlock)];
  std::vector<Milestone>& timeline = results.coverage.timeline;
  if (!timeline.empty() && timeline.back().seconds > start) timeline.pop_back();
  timeline.push_back({results.seconds, results.totals.calls, results.totals.blocks});
}

}  // namespace ulpfuzz
