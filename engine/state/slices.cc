#include "engine/state/slices.h"

#include <xxhash.h>

#include "engine/report/merge.h"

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
  for (auto& [api, descriptions] : slice.lessons) whole.lessons[api] = std::move(descriptions);
  keep_larger(whole.triage.sightings, slice.triage.sightings);
  keep_larger(whole.triage.worst_ulps, slice.triage.worst_ulps);
}

Guide::Summary summary_of(const CampaignState& state) {
  Guide::Summary summary;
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

// By its name alone, since two hosts' surveys need not list just the same APIs.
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
  Report& report = whole.report;
  add_run(report, std::move(slice.report), start);
  // Slices that run side by side reach much of the same code.
  report.coverage.summary = summary_of(whole);
  report.totals.blocks = report.coverage.summary.features[static_cast<std::size_t>(Domain::kBlock)];
  std::vector<Milestone>& timeline = report.coverage.timeline;
  if (!timeline.empty() && timeline.back().seconds > start) timeline.pop_back();
  timeline.push_back({report.seconds, report.totals.calls, report.totals.blocks});
}

}  // namespace ulpfuzz
