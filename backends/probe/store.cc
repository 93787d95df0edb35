#include "backends/probe/store.h"

#include <fcntl.h>
#include <unistd.h>

#include <stdexcept>
#include <tuple>

#include "backends/probe/system.h"

namespace ulpfuzz::probe {
namespace {

// Inaccessible space around each region, so that a buffer overrun cannot corrupt what later workers inherit.
constexpr std::size_t kMoatBytes = std::size_t{64} << 20U;

// The directory under a lock, which the kernel drops if this worker dies.
class LockedDirectory {
 public:
  explicit LockedDirectory(int descriptor) : descriptor_(descriptor) {
    directory_ = reinterpret_cast<Directory*>(map(nullptr, sizeof(Directory), PROT_READ | PROT_WRITE,
                                                  MAP_SHARED, descriptor, 0, "mapping shared memory"));
    while (lockf(descriptor, F_LOCK, 0) != 0) require(errno == EINTR, "locking shared memory");
  }
  LockedDirectory(const LockedDirectory&) = delete;
  LockedDirectory& operator=(const LockedDirectory&) = delete;
  ~LockedDirectory() {
    munmap(directory_, sizeof(Directory));
    std::ignore = lockf(descriptor_, F_ULOCK, 0);
  }

  Directory* operator->() const { return directory_; }

 private:
  int descriptor_;
  Directory* directory_;
};

}  // namespace

Store::Region Store::region(Kind kind, const std::string& path, std::uint64_t key, std::uint64_t size,
                            const std::function<void(const Region&)>& fill, std::uint64_t first_place) const {
  const LockedDirectory directory(descriptor_);
  std::uint16_t number = 0;
  std::uint64_t start = page_ceiling(sizeof(Directory));
  for (const auto count = static_cast<std::uint16_t>(directory->count); number < count; ++number) {
    const Directory::Region& each = directory->regions[number];
    if (each.kind == kind && each.key == key && each.size == size && path == each.path.data()) break;
    start = page_ceiling(each.start + each.size);
  }
  if (number == Directory::kCapacity) throw std::length_error("the limit is 256 probed objects");
  const bool is_new = number == directory->count;
  // Truncating first discards anything left by a worker that crashed while filling the region.
  require(!is_new || (ftruncate(descriptor_, static_cast<off_t>(start)) == 0 &&
                      ftruncate(descriptor_, static_cast<off_t>(page_ceiling(start + size))) == 0),
          "growing shared memory");
  std::uint8_t* moat = map(nullptr, size + 2 * kMoatBytes, PROT_NONE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0, "reserving address space");
  const Region region{number, start,
                      map(moat + kMoatBytes, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED,
                          descriptor_, start, "mapping shared memory")};
  if (!is_new) return region;
  fill(region);
  Directory::Region& entry = directory->regions[number] = {kind, key, start, size, first_place, {}};
  path.copy(entry.path.data(), entry.path.size() - 1);
  ++directory->count;
  return region;
}

std::vector<std::string> Store::paths(Kind kind) const {
  const LockedDirectory directory(descriptor_);
  std::vector<std::string> found;
  for (std::uint32_t i = 0; i < directory->count; ++i) {
    if (directory->regions[i].kind == kind) found.emplace_back(directory->regions[i].path.data());
  }
  return found;
}

}  // namespace ulpfuzz::probe
