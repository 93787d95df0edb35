// Splits a campaign into slices that share no op, so that several machines can run it.
#pragma once

#include "engine/store/state.h"

namespace ulpfuzz {

inline constexpr std::int64_t kMostShards = 1000;

struct Shard {
  // Shards are numbered from 1.
  std::int64_t number = 1;
  std::int64_t count = 1;

  [[nodiscard]] std::string text() const { return std::to_string(number) + '/' + std::to_string(count); }
};

// Assigns one library's ops to shards, in the same way on every host that selects the same described APIs.
class Slicer {
 public:
  explicit Slicer(const std::vector<const Binding*>& selected);

  [[nodiscard]] std::int64_t op_count() const { return std::ssize(places_); }
  [[nodiscard]] bool is_described(const std::string& op) const { return places_.contains(op); }
  [[nodiscard]] bool has_op(Shard shard, const std::string& op) const;
  // Assigns an undescribed API, along with the ops that are learned from it.
  static bool has_api(Shard shard, const std::string& api);

 private:
  std::map<std::string, std::int64_t> places_;
};

// The key is a library's name.
using Slicers = std::map<std::string, Slicer>;

// Returns a node's starting state: the corpora of its own ops, all coverage and findings, and no counts.
CampaignState slice_of(const CampaignState& whole, Shard shard, const Slicers& slicers);

// Merges a node's final state into `whole`. The node's run began `start` seconds into the campaign.
void absorb(CampaignState& whole, CampaignState slice, Shard shard, const Slicers& slicers, double start);

}  // namespace ulpfuzz
