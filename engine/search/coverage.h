// Every feature that a campaign has seen.
#pragma once

#include <array>
#include <unordered_set>

#include "engine/call/feature.h"
#include "engine/spec/op.h"

namespace ulpfuzz {

// By Domain.
using FeatureCounts = std::array<std::int64_t, kDomainNames.size()>;

inline std::int64_t count_of(const FeatureCounts& counts, Domain domain) {
  return counts[static_cast<std::size_t>(domain)];
}

class Coverage {
 public:
  // Returns how many were new.
  FeatureCounts add(const Op& op, const Features& features) {
    FeatureCounts added{};
    for (const Feature& feature : features) {
      const bool is_per_op = feature.domain >= Domain::kErrorClass;
      if (!seen_.insert(is_per_op ? named_feature(feature.domain, op.name, feature.id).id : feature.id)
               .second)
        continue;
      ++added[static_cast<std::size_t>(feature.domain)];
      ++counts_[static_cast<std::size_t>(feature.domain)];
    }
    return added;
  }

  [[nodiscard]] const FeatureCounts& counts() const { return counts_; }

 private:
  std::unordered_set<std::uint64_t> seen_;
  FeatureCounts counts_{};
};

}  // namespace ulpfuzz
