// A campaign in parts that share no op, for several machines.
#pragma once

#include "engine/state/state.h"

namespace ulpfuzz {

inline constexpr std::int64_t kMostShards = 1000;

struct Shard {
  // From 1.
  std::int64_t number = 1;
  std::int64_t count = 1;

  [[nodiscard]] std::string text() const { return std::to_string(number) + '/' + std::to_string(count); }
};

// Deals out one library's work. Every host that selects the same described APIs deals alike.
class Slicer {
 public:
  explicit Slicer(const std::vector<const Binding*>& selected);

  [[nodiscard]] std::int64_t op_count() const { return std::ssize(places_); }
  [[nodiscard]] bool is_described(const std::string& op) const { return places_.contains(op); }
  [[nodiscard]] bool has_op(Shard shard, const std::string& op) const;
  // For an undescribed API, and the ops that are learned of it.
  static bool has_api(Shard shard, const std::string& api);

 private:
  std::map<std::string, std::int64_t> places_;
};

// By library.
using Slicers = std::map<std::string, Slicer>;

// What a node starts from: its own ops' corpora, everyone's coverage and findings, and no counts.
CampaignState slice_of(const CampaignState& whole, Shard shard, const Slicers& slicers);

// Takes back what became of that, in a run that began `start` seconds into the campaign.
void absorb(CampaignState& whole, CampaignState slice, Shard shard, const Slicers& slicers, double start);

}  // namespace ulpfuzz
