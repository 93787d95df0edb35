#include "engine/feedback/changed_code.h"

#include <algorithm>
#include <cmath>

namespace ulpfuzz {
namespace {

// An op whose own code is unchanged keeps this much, since it may call changed code that another op ran
// first.
constexpr double kLeastFactor = 0.5;
constexpr double kMostFactor = 8;

}  // namespace

void ChangedCode::add(std::size_t side, std::span<const ProbeStore::Body> bodies) {
  for (const ProbeStore::Body& each : bodies) sides_[side].entries.emplace(each.body, each.entry);
  sides_[side].count += bodies.size();
}

std::map<const Op*, double> ChangedCode::factors(const Owner& owner) const {
  std::map<const Op*, double> changed;
  for (std::size_t side = 0; side < sides_.size(); ++side) {
    for (const auto& [body, entry] : sides_[side].entries) {
      if (const Op* op = owner(entry)) changed[op] += sides_[1 - side].entries.contains(body) ? 0 : 1;
    }
  }
  // One edit to a template changes dozens of functions, so the count matters less than that there is one.
  double total = 0;
  for (auto& [op, count] : changed) total += count = std::log2(1 + count);
  const double mean = total / static_cast<double>(changed.size());
  for (auto& [op, factor] : changed)
    factor = total == 0 ? 1 : std::clamp(factor / mean, kLeastFactor, kMostFactor);
  return changed;
}

}  // namespace ulpfuzz
