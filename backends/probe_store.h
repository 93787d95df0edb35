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
#include "backends/target.h"

namespace ulpfuzz {

struct ReachedObject {
  std::string path;
  // Whether the object belongs to the library, and not to the user.
  bool is_library = false;
  // Addresses relative to the object's base. They are unordered, and may repeat.
  std::vector<std::uint32_t> blocks;
  // Maps the start of each function that ran to its number of blocks.
  std::map<std::uint32_t, std::uint32_t> functions;
};

// By a target's name, and then by path.
using ReachedCode = std::map<std::string, std::map<std::string, ReachedObject>>;
// Merges `more` into `object`, whose blocks end up sorted and unique.
void add_reached(ReachedObject& object, const ReachedObject& more);

// Shared between threads.
class ProbeStore {
 public:
  explicit ProbeStore(std::vector<std::string> library_patterns)
      : library_patterns_(std::move(library_patterns)) {}

  [[nodiscard]] int descriptor() const { return memory_.descriptor(); }

  // Empties a worker's ring into `runs`, which has one for each call of its batch. Returns whether the
  // batch did something new that the probe could not attribute to one call.
  bool drain(probe::HitRing& ring, const std::vector<Run*>& runs);

  // A function that ran. `entry` is the id of its first block, and `body` a hash of its instructions.
  struct Body {
    std::uint64_t entry;
    std::uint32_t body;
  };
  [[nodiscard]] std::size_t body_count() const;
  // Returns those after the first `known`, in the order reached.
  [[nodiscard]] std::vector<Body> bodies_since(std::size_t known) const;

  // Plants the breakpoints of all reached blocks again, and forgets those blocks. No worker may be running.
  void rearm();

  // Adds a sentence for the user, unless it is already there.
  void add_note(const std::string& note);
  [[nodiscard]] std::vector<std::string> notes() const;

  // From now on, new workers get no breakpoints.
  void withdraw_blocks(const std::string& reason);
  [[nodiscard]] bool offers_blocks() const { return offers_blocks_; }

  [[nodiscard]] std::vector<ReachedObject> reached() const;
  [[nodiscard]] bool has_gcov_counters() const;

 private:
  [[nodiscard]] std::span<const probe::Directory::Region> regions() const;
  // The caller must hold the lock.
  void add_hit(probe::Hit::Kind kind, const probe::Hit& hit, Run& run);

  std::vector<std::string> library_patterns_;
  SharedMapping memory_{sizeof(probe::Directory)};
  std::atomic<bool> offers_blocks_ = true;
  mutable std::mutex mutex_;
  // Indexed by region.
  std::vector<ReachedObject> objects_;
  // For each region, the name from which its features are hashed. It is the same on every host.
  std::vector<std::string> identities_;
  std::vector<Body> bodies_;
  std::vector<std::string> notes_;
};

}  // namespace ulpfuzz
