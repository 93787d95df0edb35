#include "backends/probe/hit_log.h"

#include <atomic>

namespace ulpfuzz::probe {

void HitLog::add(Hit::Kind kind, std::uint16_t region, std::uint32_t place, std::uint32_t amount, double left,
                 double right) const {
  const std::atomic_ref written(ring->written);
  std::uint64_t position = written.load();
  do {
    if (position - std::atomic_ref(ring->read).load() >= HitRing::kCapacity) return;
  } while (!written.compare_exchange_weak(position, position + 1));
  Hit& hit = ring->hits[position % HitRing::kCapacity];
  hit.region = region;
  hit.call = static_cast<std::int32_t>(std::atomic_ref(*call).load());
  hit.place = place;
  hit.amount = amount;
  hit.left = left;
  hit.right = right;
  std::atomic_ref(hit.kind).store(kind);
}

}  // namespace ulpfuzz::probe
