// The engine's end of the probes: what all of one target's workers have reached, and what they could
// not watch.
#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <span>
#include <string>
#include <vector>

#include "backends/probe/shared_memory.h"
#include "backends/shared_mapping.h"
#include "engine/call/feature.h"

namespace ulpfuzz {

struct ReachedObject {
  std::string path;
  // The library's, and not the user's.
  bool is_library = false;
  // Addresses in the file's own numbering, in no order, and now and then twice.
  std::vector<std::uint32_t> blocks;
  // For the start of each function that ran, how many blocks it has.
  std::map<std::uint32_t, std::uint32_t> functions;
};

// By a target's name, and then by path.
using ReachedCode = std::map<std::string, std::map<std::string, ReachedObject>>;
// Leaves its blocks sorted, and each once.
void add_reached(ReachedObject& object, const ReachedObject& more);

// Shared between threads.
class ProbeStore {
 public:
  explicit ProbeStore(std::vector<std::string> library_patterns)
      : library_patterns_(std::move(library_patterns)) {}

  [[nodiscard]] int descriptor() const { return memory_.descriptor(); }

  // Empties a worker's ring into `features`, which has a list for each call of its batch. Returns whether
  // one of those calls did something new that the probe could not pin on it.
  bool drain(probe::HitRing& ring, const std::vector<Features*>& features);

  // A sentence for the user. Repeats are dropped.
  void add_note(const std::string& note);
  [[nodiscard]] std::vector<std::string> notes() const;

  // From now on, new workers get no breakpoints.
  void withdraw_blocks(const std::string& reason);
  [[nodiscard]] bool offers_blocks() const { return offers_blocks_; }

  [[nodiscard]] std::vector<ReachedObject> reached() const;
  [[nodiscard]] bool has_gcov_counters() const;

 private:
  [[nodiscard]] std::span<const probe::Directory::Region> regions() const;

  std::vector<std::string> library_patterns_;
  SharedMapping memory_{sizeof(probe::Directory)};
  std::atomic<bool> offers_blocks_ = true;
  mutable std::mutex mutex_;
  // By region.
  std::vector<ReachedObject> objects_;
  // What their features are named for, which is the same on any host that has the file.
  std::vector<std::string> identities_;
  std::vector<std::string> notes_;
};

}  // namespace ulpfuzz
