// Keeps each thread's freed small blocks, and hands out the one that was freed last. That block is still in
// the processor's cache, while a general allocator's next block seldom is. Short cases are mostly small
// allocations. Every block comes from malloc, so `free` may take one too.
#pragma once

#include <array>
#include <cstddef>
#include <cstdlib>
#include <new>
#include <utility>

namespace ulpfuzz {

class BlockCache {
 public:
  // Returns null where there is no memory.
  void* take(std::size_t size) {
    if (size > kLargest) return std::malloc(size);
    Bin& bin = bins_[bin_of(size)];
    if (bin.first == nullptr) return take_new(bin_of(size));
    ++bin.room;
    __builtin_prefetch(bin.first->next, 1);
    return std::exchange(bin.first, bin.first->next);
  }

  // `size` is what the block was taken with, on any thread.
  void give_back(void* block, std::size_t size) {
    if (size > kLargest || block == nullptr || bins_[bin_of(size)].room == 0) return std::free(block);
    Bin& bin = bins_[bin_of(size)];
    --bin.room;
    bin.first = new (block) Free{bin.first};
  }

 private:
  static constexpr std::size_t kStep = 16;
  static constexpr std::size_t kLargest = 1024;
  // A bin has room for what a whole batch of cases frees at once.
  static constexpr std::size_t kBinBytes = std::size_t{256} << 10U;

  struct Free {
    Free* next;
  };
  struct Bin {
    Free* first = nullptr;
    std::size_t room = 0;
  };

  // Gives the bins room while its thread lives.
  struct Lease {
    explicit Lease(BlockCache& owner) : cache(owner) {
      for (std::size_t i = 0; i < cache.bins_.size(); ++i) cache.bins_[i].room = kBinBytes / bytes_of(i);
    }
    ~Lease() {
      for (Bin& bin : cache.bins_) {
        while (bin.first != nullptr) std::free(std::exchange(bin.first, bin.first->next));
        bin.room = 0;
      }
    }
    BlockCache& cache;
  };

  static std::size_t bin_of(std::size_t size) { return size == 0 ? 0 : (size - 1) / kStep; }
  static std::size_t bytes_of(std::size_t bin) { return (bin + 1) * kStep; }

  [[gnu::noinline]] void* take_new(std::size_t bin) {
    if (!std::exchange(is_leased_, true)) {
      thread_local const Lease lease(*this);
    }
    return std::malloc(bytes_of(bin));
  }

  std::array<Bin, kLargest / kStep> bins_{};
  bool is_leased_ = false;
};

// It has no destructor, so using it costs no check for its first use.
inline constinit thread_local BlockCache block_cache;

}  // namespace ulpfuzz
