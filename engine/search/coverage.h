// Every feature that a campaign has seen.
#pragma once

#include <array>
#include <unordered_set>

#include "engine/call/feature.h"
#include "engine/spec/op.h"

namespace ulpfuzz {

// By Domain.
using FeatureCounts = std::array<std::int64_t, kDomainNames.size()>;

class Coverage {
 public:
  // Returns those that were new.
  Features add(const Op& op, Features features) {
    std::erase_if(features, [&](const Feature& each) {
      const bool is_per_op = each.domain >= Domain::kErrorClass;
      return !seen_.insert(is_per_op ? named_feature(each.domain, op.name, each.id).id : each.id).second;
    });
    for (const Feature& each : features) ++counts_[static_cast<std::size_t>(each.domain)];
    return features;
  }

  [[nodiscard]] const FeatureCounts& counts() const { return counts_; }

 private:
  std::unordered_set<std::uint64_t> seen_;
  FeatureCounts counts_{};
};

}  // namespace ulpfuzz
