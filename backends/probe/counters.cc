#include "backends/probe/counters.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>
#include <utility>

namespace ulpfuzz::probe {
namespace {

// Reading this many takes about as long as a short call.
constexpr std::size_t kMostScannedPerCall = 250'000;

// AFL's buckets: one more iteration of a loop counts as new only while the loop is short.
unsigned bucket_of(std::int64_t count) {
  constexpr std::array<std::int64_t, 7> kStarts = {2, 3, 4, 8, 16, 32, 128};
  return std::upper_bound(kStarts.begin(), kStarts.end(), count) - kStarts.begin();
}

// Calls `visit(number, count)` for each nonzero counter, and clears the counter.
template <class Count, class Visit>
void drain(const std::vector<std::span<Count>>& arrays, Visit visit) {
  static constexpr std::array<Count, 64 / sizeof(Count)> kZeros{};
  std::size_t first = 0;
  for (const std::span<Count> array : arrays) {
    for (std::size_t i = 0; i < array.size(); ++i) {
      while (i % kZeros.size() == 0 && i + kZeros.size() < array.size() &&
             std::memcmp(&array[i], kZeros.data(), sizeof kZeros) == 0)
        i += kZeros.size();
      if (array[i] != 0) visit(first + i, std::exchange(array[i], 0));
    }
    first += array.size();
  }
}

}  // namespace

template <class Count>
Counters<Count>::Counters(std::vector<std::span<Count>> arrays, Store::Kind kind, const LoadedObject& object,
                          const Store& store, const HitLog& log)
    : arrays_(std::move(arrays)), log_(log) {
  for (const std::span<Count> array : arrays_) size_ += array.size();
  // Code that ran while the object loaded is counted once, and is attributed to no call.
  const auto keep_start_up = [&](const Store::Region& made) {
    drain(arrays_,
          [&](std::size_t i, Count count) { reinterpret_cast<std::int64_t*>(made.bytes)[i] = count; });
  };
  const Store::Region region =
      store.region(kind, object.path(), 0, size_ * (sizeof(std::int64_t) + 1), keep_start_up);
  drain(arrays_, [](std::size_t, Count) {});
  region_ = region.number;
  totals_ = reinterpret_cast<std::int64_t*>(region.bytes);
  seen_ = region.bytes + size_ * sizeof(std::int64_t);
}

template <class Count>
void Counters<Count>::scan(bool ends_batch, bool is_alone) {
  const bool is_large = size_ > kMostScannedPerCall;
  if (is_large && !ends_batch) return;
  bool has_unattributed = false;
  drain(arrays_, [&](std::size_t i, Count count) {
    std::atomic_ref(totals_[i]).fetch_add(count, std::memory_order_relaxed);
    const std::atomic_ref seen(seen_[i]);
    if (is_large && !is_alone) {
      has_unattributed = has_unattributed || seen.load() == 0;
      return;
    }
    const unsigned bucket = bucket_of(count);
    const auto bit = static_cast<std::uint8_t>(1U << bucket);
    if ((seen.load() & bit) == 0 && (seen.fetch_or(bit) & bit) == 0)
      log_.add(Hit::Kind::kCounter, region_, static_cast<std::uint32_t>(i), bucket);
  });
  if (has_unattributed) log_.add(Hit::Kind::kUnattributed, region_, 0);
}

template <class Count>
void Counters<Count>::restore_totals() {
  const std::int64_t* total = totals_;
  for (const std::span<Count> array : arrays_) {
    for (Count& count : array) count = static_cast<Count>(*total++);
  }
}

template class Counters<std::int64_t>;
template class Counters<std::uint8_t>;

}  // namespace ulpfuzz::probe
