#include "oracles/sample_places.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <set>

#include "core/cases/random.h"

namespace ulpfuzz {
namespace {

constexpr std::int64_t kEndElements = 8;
// Stretches of this many elements are compared as bytes first, so that equal ones are skipped quickly.
constexpr std::int64_t kStretch = 1024;
// A longer result is scanned for its extremes at every few elements.
constexpr std::int64_t kMostScanned = 4'000'000;

struct Best {
  Extended score = 0;
  std::int64_t place = -1;

  void offer(Extended other, std::int64_t at) {
    if (other > score) *this = {other, at};
  }
};

// Returns the places of the largest absolute difference and of the largest relative difference.
std::vector<Best> furthest_apart(const Tensor& a, const Tensor& b) {
  Best absolute;
  Best relative;
  for (std::int64_t start = 0; a.dtype == b.dtype && start < a.count(); start += kStretch) {
    const std::int64_t end = std::min(start + kStretch, a.count());
    if (std::memcmp(a.address(start), b.address(start), (end - start) * size_of(a.dtype)) == 0) continue;
    for (std::int64_t i = start; i < end; ++i) {
      const Number x = a.at(i);
      const Number y = b.at(i);
      if (identical(x, y)) continue;
      const Extended apart = is_finite(x) && is_finite(y) ? magnitude({x.re - y.re, x.im - y.im}) : kInfinity;
      absolute.offer(apart, i);
      relative.offer(apart / (magnitude(x) + magnitude(y)), i);
    }
  }
  return {absolute, relative};
}

std::vector<Best> extremes_of(const Tensor& result) {
  Best not_finite;
  Best largest;
  Best smallest;
  for (std::int64_t i = 0; i < result.count(); i += result.count() / kMostScanned + 1) {
    const Extended size = magnitude(result.at(i));
    if (!std::isfinite(size)) {
      not_finite.offer(1, i);
      continue;
    }
    largest.offer(size, i);
    smallest.offer(1 / size, i);
  }
  return {not_finite, largest, smallest};
}

}  // namespace

std::vector<std::int64_t> sample_places(std::int64_t count, const std::vector<const Tensor*>& results) {
  std::vector<std::int64_t> places;
  std::set<std::int64_t> taken;
  const auto add = [&](std::int64_t place) {
    if (place >= 0 && place < count && taken.insert(place).second) places.push_back(place);
  };
  for (std::size_t i = 1; i < results.size(); ++i) {
    for (const Best& each : furthest_apart(*results.front(), *results[i])) add(each.place);
  }
  if (!results.empty()) {
    for (const Best& each : extremes_of(*results.back())) add(each.place);
  }
  Random random(count);
  for (std::int64_t i = 0;
       i < static_cast<std::int64_t>(kMostSamples) && places.size() < kMostSamples && count > 0; ++i) {
    if (i < kEndElements) add(count - 1 - i);
    if (i < kEndElements) add(i);
    add(count <= static_cast<std::int64_t>(kMostSamples) ? i : random.between(0, count - 1));
  }
  return places;
}

}  // namespace ulpfuzz
