#include "backends/probe/armed_code.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <cstring>
#include <memory>
#include <stdexcept>

#include "backends/probe/block_finder.h"
#include "backends/probe/comparison_site.h"
#include "backends/probe/namespaces.h"
#include "backends/probe/system.h"

namespace ulpfuzz::probe {
namespace {

constexpr int kSamplesOfComparison = 3;

bool has_relocated_code(const LoadedObject& object) {
  for (const ElfW(Phdr) & segment : object.segments) {
    if (segment.p_type != PT_DYNAMIC) continue;
    for (const auto* entry = reinterpret_cast<const ElfW(Dyn)*>(object.base + segment.p_vaddr);
         entry->d_tag != DT_NULL; ++entry) {
      if (entry->d_tag == DT_TEXTREL || (entry->d_tag == DT_FLAGS && (entry->d_un.d_val & DF_TEXTREL) != 0))
        return true;
    }
  }
  return false;
}

}  // namespace

ArmedCode::ArmedCode(const LoadedObject& object, const ElfW(Phdr) & segment, const Store& store,
                     const HitLog& log, const ArmingOptions& options)
    : functions_(object), log_(log), object_base_(object.base), has_comparisons_(options.has_comparisons) {
  if (has_relocated_code(object)) throw std::runtime_error("the loader has edited its code");
  // Older linkers put constants and GPU code in the executable segment, which need no copy.
  const std::uintptr_t segment_start = object.base + segment.p_vaddr;
  const std::size_t first = functions_.count_before(segment_start);
  const std::size_t end = functions_.count_before(segment_start + segment.p_filesz);
  if (first == end) return;
  start_ = page_floor(functions_.start(first));
  size_ =
      page_ceiling(functions_.start(end - 1) + std::max<std::size_t>(functions_[end - 1].size, 1)) - start_;

  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(object.name.c_str(), "rbe"), std::fclose);
  struct stat status {};
  require(file != nullptr && fstat(fileno(file.get()), &status) == 0, "opening it");
  const std::uint64_t file_offset = segment.p_offset + (start_ - segment_start);
  original_ = map(nullptr, size_, PROT_READ, MAP_PRIVATE, fileno(file.get()), file_offset, "mapping it");
  const auto is_as_loaded = [&](std::size_t page) {
    return std::memcmp(original_ + page, reinterpret_cast<const void*>(start_ + page), kPageBytes) == 0;
  };
  if (file_offset + size_ > page_ceiling(status.st_size) || !is_as_loaded(0) ||
      !is_as_loaded(size_ - kPageBytes))
    throw std::runtime_error("the file has changed since it was loaded");

  const std::uint64_t key = file_offset ^ (static_cast<std::uint64_t>(status.st_mtim.tv_sec) << 32U);
  const Store::Region region = store.region(
      Store::Kind::kCode, object.path(), key, 2 * size_ + functions_.size(),
      [&](const Store::Region& made) {
        copy_with_entries(fileno(file.get()), file_offset, store.descriptor(), made.start,
                          functions_of_namespaces(fileno(file.get()), options.unwatched));
      },
      start_ - object.base);
  region_ = region.number;
  writable_ = region.bytes;
  sites_ = reinterpret_cast<Site*>(region.bytes + size_);
  is_planted_ = region.bytes + 2 * size_;
  executable_ = map(nullptr, size_, PROT_READ | PROT_EXEC, MAP_SHARED, store.descriptor(), region.start,
                    "mapping a copy of its code for execution");
}

// Uses read and write, since taking a page fault on each of fifty thousand pages is several times slower.
void ArmedCode::copy_with_entries(int file, std::uint64_t file_offset, int store, std::uint64_t store_offset,
                                  const std::vector<std::uint64_t>& skipped) const {
  std::vector<std::uint8_t> chunk(std::size_t{1} << 18U);
  std::size_t function = functions_.count_before(start_);
  for (std::size_t done = 0; done < size_;) {
    const ssize_t count = pread(file, chunk.data(), std::min(chunk.size(), size_ - done),
                                static_cast<off_t>(file_offset + done));
    require(count >= 0, "reading it");
    if (count == 0) return;
    for (; function < functions_.size() && functions_.start(function) < start_ + done + count; ++function) {
      if (!std::binary_search(skipped.begin(), skipped.end(), functions_.start(function) - object_base_))
        chunk[functions_.start(function) - start_ - done] = kBreakpoint;
    }
    require(pwrite(store, chunk.data(), count, static_cast<off_t>(store_offset + done)) == count,
            "copying its code");
    done += count;
  }
}

void ArmedCode::activate() const {
  require(size_ == 0 || mremap(executable_, size_, size_, MREMAP_MAYMOVE | MREMAP_FIXED,
                               reinterpret_cast<void*>(start_)) != MAP_FAILED,
          "swapping in a copy of its code");
}

bool ArmedCode::take_trap(std::uintptr_t address, const void* context) const {
  if (!holds(address) || original_[address - start_] == kBreakpoint) return false;
  const std::optional<std::size_t> function = functions_.holding(address);
  if (function && std::atomic_ref(is_planted_[*function]).load() == 0) plant_blocks(*function);
  // Another thread may have trapped here too, and already removed the breakpoint.
  if (std::atomic_ref(writable_[address - start_]).exchange(original_[address - start_]) != kBreakpoint)
    return true;
  const Site site = has_comparisons_ ? sites_[address - start_] : Site{};
  if (site.is_comparison != 0) log_comparison(address, context);
  if (site.is_inside_block == 0 && site.samples == 0)
    log_.add(Hit::Kind::kBlock, region_, static_cast<std::uint32_t>(address - object_base_),
             function && functions_.start(*function) == address ? 1 : 0);
  return true;
}

void ArmedCode::log_comparison(std::uintptr_t address, const void* context) const {
  const std::size_t offset = address - start_;
  const int samples = ++sites_[offset].samples;
  const std::optional<Operands> read =
      compared_operands(original_ + offset, size_ - offset, address, context);
  if (read)
    log_.add(Hit::Kind::kComparison, region_, static_cast<std::uint32_t>(address - object_base_),
             read->is_real ? 1 : 0, read->left, read->right);
  if (!read || samples >= kSamplesOfComparison) return;
  if (const std::size_t slot = sampled_count_++; slot < sampled_.size())
    sampled_[slot] = static_cast<std::uint32_t>(offset);
}

void ArmedCode::rearm_comparisons() const {
  const std::size_t count = std::min(sampled_count_.exchange(0), sampled_.size());
  for (const std::uint32_t offset : std::span(sampled_).first(count)) {
    // A faulty call may have overwritten the list, and a breakpoint inside an instruction would corrupt it.
    if (offset < size_ && sites_[offset].is_comparison != 0) plant(start_ + offset);
  }
}

void ArmedCode::plant_blocks(std::size_t function_number) const {
  const Function function = functions_[function_number];
  if (!holds(function.start) || !holds(function.start + function.size - 1)) return;
  const BlockFinder finder(function, original_ + (function.start - start_));
  std::uint32_t blocks = 1;
  for (std::size_t offset = 0; finder.is_all_code() && offset < function.size; ++offset) {
    if (const std::uintptr_t target = finder.exit_at(offset)) plant_exit(target);
    const bool starts_block = offset == 0 || finder.starts_block(offset);
    const bool compares = has_comparisons_ && finder.compares(offset);
    if (compares) sites_[function.start + offset - start_] = {true, !starts_block, 0};
    if (offset > 0 && (starts_block || compares)) plant(function.start + offset);
    blocks += offset > 0 && starts_block ? 1 : 0;
  }
  std::atomic_ref(is_planted_[function_number]).store(1);
  log_.add(Hit::Kind::kFunction, region_, static_cast<std::uint32_t>(function.start - object_base_), blocks);
  log_.add(Hit::Kind::kBody, region_, static_cast<std::uint32_t>(function.start - object_base_),
           finder.body());
}

// A function's cold part may be entered in its middle, where it has no breakpoint yet.
void ArmedCode::plant_exit(std::uintptr_t target) const {
  const std::optional<std::size_t> function = functions_.holding(target);
  if (holds(target) && function && target != functions_.start(*function) &&
      std::atomic_ref(is_planted_[*function]).load() == 0 &&
      !is_linkage_stub(original_ + (target - start_), start_ + size_ - target))
    plant(target);
}

void ArmedCode::plant(std::uintptr_t address) const {
  std::atomic_ref(writable_[address - start_]).store(kBreakpoint, std::memory_order_relaxed);
}

}  // namespace ulpfuzz::probe
