#include "backends/probe_store.h"

#include <algorithm>
#include <cstring>
#include <filesystem>
#include "core/base/glob.h"

namespace ulpfuzz {
namespace {

using probe::Directory;
using probe::Hit;
using probe::HitRing;

// A package of many extensions could otherwise flood the terminal.
constexpr std::size_t kMostNotes = 20;

}  // namespace

void add_reached(ReachedObject& object, const ReachedObject& more) {
  object.path = more.path;
  object.is_library = more.is_library;
  object.functions.insert(more.functions.begin(), more.functions.end());
  object.blocks.insert(object.blocks.end(), more.blocks.begin(), more.blocks.end());
  std::ranges::stable_sort(object.blocks);
  object.blocks.erase(std::unique(object.blocks.begin(), object.blocks.end()), object.blocks.end());
}

std::span<const Directory::Region> ProbeStore::regions() const {
  Directory& directory = *memory_.as<Directory>();
  return {directory.regions.data(), std::min(std::atomic_ref(directory.count).load(), Directory::kCapacity)};
}

bool ProbeStore::drain(HitRing& ring, const std::vector<Features*>& features) {
  const std::uint64_t end = std::atomic_ref(ring.written).load();
  std::uint64_t position = std::atomic_ref(ring.read).load();
  if (position == end) return false;
  position = end - std::min(end - position, HitRing::kCapacity);

  const std::lock_guard lock(mutex_);
  const auto known = regions();
  for (const Directory::Region& region : known.subspan(std::min(objects_.size(), known.size()))) {
    const std::string path(region.path.data(), strnlen(region.path.data(), region.path.size()));
    const auto names_it = [&](const std::string& each) { return matches_glob(("*/" + each), path); };
    objects_.push_back({path, std::any_of(library_patterns_.begin(), library_patterns_.end(), names_it)});
    std::error_code missing;
    const std::filesystem::path file = path;
    identities_.push_back(file.filename().string() + '|' + std::to_string(file_size(file, missing)));
  }
  bool has_unattributed = false;
  for (; position != end; ++position) {
    Hit& slot = ring.hits[position % HitRing::kCapacity];
    const Hit::Kind kind = std::atomic_ref(slot.kind).exchange(Hit::Kind::kNone);
    const Hit hit = slot;
    if (hit.region >= objects_.size()) continue;
    ReachedObject& object = objects_[hit.region];
    // A thread that outlives its call may log between two batches.
    Features& own = *features[std::clamp<std::int64_t>(hit.call, 0, std::ssize(features) - 1)];
    has_unattributed = has_unattributed || kind == Hit::Kind::kUnattributed;
    if (kind == Hit::Kind::kFunction) object.functions[hit.place] = hit.amount;
    if (kind == Hit::Kind::kCounter)
      own.push_back(named_feature(Domain::kCounter, identities_[hit.region],
                                  std::uint64_t{hit.place} << 8U | hit.amount));
    if (kind != Hit::Kind::kBlock) continue;
    object.blocks.push_back(hit.place);
    own.push_back(named_feature(Domain::kBlock, identities_[hit.region], hit.place));
    own.back().is_repeatable = !object.is_library || hit.amount == 1;
  }
  std::atomic_ref(ring.read).store(end);
  return has_unattributed;
}

void ProbeStore::add_note(const std::string& note) {
  const std::lock_guard lock(mutex_);
  if (notes_.size() < kMostNotes && std::find(notes_.begin(), notes_.end(), note) == notes_.end())
    notes_.push_back(note);
}

std::vector<std::string> ProbeStore::notes() const {
  const std::lock_guard lock(mutex_);
  return notes_;
}

void ProbeStore::withdraw_blocks(const std::string& reason) {
  if (offers_blocks_.exchange(false)) add_note("no more block coverage: " + reason);
}

std::vector<ReachedObject> ProbeStore::reached() const {
  const std::lock_guard lock(mutex_);
  std::vector<ReachedObject> reached;
  std::copy_if(objects_.begin(), objects_.end(), std::back_inserter(reached),
               [](const ReachedObject& each) { return !each.blocks.empty(); });
  return reached;
}

bool ProbeStore::has_gcov_counters() const {
  const auto all = regions();
  return std::any_of(all.begin(), all.end(), [](const Directory::Region& each) {
    return each.kind == Directory::Region::Kind::kGcov;
  });
}

}  // namespace ulpfuzz
