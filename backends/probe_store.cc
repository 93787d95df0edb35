#include "backends/probe_store.h"

#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <utility>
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

bool ProbeStore::drain(HitRing& ring, const std::vector<Run*>& runs) {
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
    has_unattributed = has_unattributed || kind == Hit::Kind::kUnattributed;
    // A thread that outlives its call may log between two batches.
    add_hit(kind, hit, *runs[std::clamp<std::int64_t>(hit.call, 0, std::ssize(runs) - 1)]);
  }
  std::atomic_ref(ring.read).store(end);
  return has_unattributed;
}

void ProbeStore::add_hit(Hit::Kind kind, const Hit& hit, Run& run) {
  ReachedObject& object = objects_[hit.region];
  const std::string& identity = identities_[hit.region];
  const std::uint64_t id = named_feature(Domain::kBlock, identity, hit.place).id;
  switch (kind) {
    case Hit::Kind::kBlock:
      object.blocks.push_back(hit.place);
      run.features.push_back({Domain::kBlock, id, !object.is_library || hit.amount == 1});
      break;
    case Hit::Kind::kFunction:
      object.functions[hit.place] = hit.amount;
      break;
    case Hit::Kind::kBody:
      bodies_.push_back({id, hit.amount});
      break;
    case Hit::Kind::kCounter:
      run.features.push_back(
          named_feature(Domain::kCounter, identity, std::uint64_t{hit.place} << 8U | hit.amount));
      break;
    case Hit::Kind::kComparison:
      run.comparisons.push_back({id, hit.left, hit.right, hit.amount == 1, !object.is_library});
      break;
    default:
      break;
  }
}

std::size_t ProbeStore::body_count() const {
  const std::lock_guard lock(mutex_);
  return bodies_.size();
}

std::vector<ProbeStore::Body> ProbeStore::bodies_since(std::size_t known) const {
  const std::lock_guard lock(mutex_);
  return {bodies_.begin() + static_cast<std::ptrdiff_t>(known), bodies_.end()};
}

void ProbeStore::rearm() {
  const std::lock_guard lock(mutex_);
  const auto known = regions();
  for (std::size_t i = 0; i < std::min(objects_.size(), known.size()); ++i) {
    for (const std::uint32_t place : std::exchange(objects_[i].blocks, {})) {
      const std::uint64_t offset = place - known[i].first_place;
      if (offset >= known[i].size ||
          pwrite(descriptor(), &probe::kBreakpoint, 1, static_cast<off_t>(known[i].start + offset)) != 1)
        offers_blocks_ = false;
    }
  }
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
