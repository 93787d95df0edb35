// The counters that a compiler put into one object, read and cleared in place.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "backends/probe/hit_log.h"
#include "backends/probe/loaded_object.h"
#include "backends/probe/store.h"

namespace ulpfuzz::probe {

// `Count` is gcov's int64 or clang's uint8.
template <class Count>
class Counters {
 public:
  Counters(std::vector<std::span<Count>> arrays, Store::Kind kind, const LoadedObject& object,
           const Store& store, const HitLog& log);

  // Logs each counter whose hit count is in a bucket that no earlier call reached. A large object is read
  // only if `ends_batch`. Unless the call was alone in its batch, such a scan logs only that something is
  // new.
  void scan(bool ends_batch, bool is_alone);

  // Puts the sums over all workers back into the object, for its own runtime to write out.
  void restore_totals();

 private:
  std::vector<std::span<Count>> arrays_;
  HitLog log_;
  std::size_t size_ = 0;
  std::uint16_t region_ = 0;
  // For each counter, the store holds its total and a bit for each bucket seen.
  std::int64_t* totals_ = nullptr;
  std::uint8_t* seen_ = nullptr;
};

extern template class Counters<std::int64_t>;
extern template class Counters<std::uint8_t>;

}  // namespace ulpfuzz::probe
