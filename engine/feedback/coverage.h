// Every feature that a campaign has seen.
#pragma once

#include <array>
#include <unordered_map>

#include "core/program/feature.h"
#include "core/spec/op.h"

namespace ulpfuzz {

// By Domain.
using FeatureCounts = std::array<std::int64_t, kDomainNames.size()>;

// By Domain, in the order seen. A feature that counts once for each op has the op's name in its id.
using FeatureLists = std::array<std::vector<std::uint64_t>, kDomainNames.size()>;

class Coverage {
 public:
  // Returns those that were new. `op` is null for calls that were no test cases.
  Features add(const Op* op, Features features) {
    std::erase_if(features, [&](const Feature& each) {
      const bool is_per_op = op != nullptr && each.domain >= Domain::kErrorClass;
      return !insert(static_cast<std::size_t>(each.domain),
                     is_per_op ? named_feature(each.domain, op->name, each.id).id : each.id, op);
    });
    return features;
  }

  void add(const FeatureLists& lists) {
    for (std::size_t domain = 0; domain < lists.size(); ++domain) {
      for (const std::uint64_t id : lists[domain]) insert(domain, id, nullptr);
    }
  }

  // Null unless a test case of the present run was first to have the feature.
  [[nodiscard]] const Op* first_with(std::uint64_t id) const {
    const auto found = seen_.find(id);
    return found == seen_.end() ? nullptr : found->second;
  }
  [[nodiscard]] const FeatureLists& lists() const { return lists_; }
  [[nodiscard]] FeatureCounts counts() const {
    FeatureCounts counts{};
    for (std::size_t domain = 0; domain < counts.size(); ++domain)
      counts[domain] = std::ssize(lists_[domain]);
    return counts;
  }

 private:
  bool insert(std::size_t domain, std::uint64_t id, const Op* op) {
    const bool is_new = seen_.emplace(id, op).second;
    if (is_new) lists_[domain].push_back(id);
    return is_new;
  }

  std::unordered_map<std::uint64_t, const Op*> seen_;
  FeatureLists lists_;
};

}  // namespace ulpfuzz
