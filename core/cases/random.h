// SplitMix64. The standard distributions differ between C++ libraries, and a seed must not.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <span>
#include <vector>

namespace ulpfuzz {

class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t next() {
    std::uint64_t bits = state_ += 0x9e3779b97f4a7c15U;
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111ebU;
    return bits ^ (bits >> 31U);
  }

  // Both ends are included.
  std::int64_t between(std::int64_t low, std::int64_t high) {
    const std::uint64_t span = static_cast<std::uint64_t>(high) - static_cast<std::uint64_t>(low) + 1;
    return static_cast<std::int64_t>(static_cast<std::uint64_t>(low) + (span == 0 ? next() : next() % span));
  }

  // In [0, 1).
  double unit() { return static_cast<double>(next() >> 11U) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * unit(); }
  bool chance(double probability) { return unit() < probability; }
  double sign() { return chance(0.5) ? 1 : -1; }

  template <class T>
  T one_of(std::initializer_list<T> options) {
    return options.begin()[next() % options.size()];
  }

  // A position in `weights`, in proportion to them.
  std::int64_t weighted(std::initializer_list<double> weights) { return weighted(std::span(weights)); }
  std::int64_t weighted(std::span<const double> weights) {
    double left = 0;
    for (const double weight : weights) left += weight;
    left *= unit();
    std::size_t position = 0;
    for (; position + 1 < weights.size() && left >= weights[position]; ++position) left -= weights[position];
    return static_cast<std::int64_t>(position);
  }

 private:
  std::uint64_t state_;
};

}  // namespace ulpfuzz
