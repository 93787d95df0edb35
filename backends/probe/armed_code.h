// One executable segment, run from a copy in the store that holds one-shot breakpoints. At first only
// function entries have them, and a function's other blocks get theirs when it runs. The file is never
// changed.
//
// A comparison has a breakpoint too, which logs its operands. That one is planted again a few times, since
// the first call to reach it may have arguments that cannot be told apart.
//
// There is no lock. A breakpoint is one byte, which x86 changes atomically under running code. At worst, two
// racing threads or workers plant a breakpoint twice, and its block is logged twice.
#pragma once

#include <array>
#include <atomic>

#include "backends/probe/function_table.h"
#include "backends/probe/hit_log.h"
#include "backends/probe/store.h"

namespace ulpfuzz::probe {

struct ArmingOptions {
  // Functions in these C++ namespaces get no breakpoints.
  std::vector<std::string> unwatched;
  bool has_comparisons = false;
};

class ArmedCode {
 public:
  // Makes the copy or finds an existing one, and throws if it cannot.
  ArmedCode(const LoadedObject& object, const ElfW(Phdr) & segment, const Store& store, const HitLog& log,
            const ArmingOptions& options);

  // Maps the copy over the original code. The signal handler must already call `take_trap`.
  void activate() const;

  // Logs and removes the breakpoint at `address`. Returns false if the trap is not from this segment's
  // breakpoints. Safe in a signal handler.
  [[nodiscard]] bool take_trap(std::uintptr_t address, const void* context) const;

  // Plants the breakpoints of the comparisons that this process has logged and that are due another sample.
  // Call it between calls, so that a loop cannot use up the samples.
  void rearm_comparisons() const;

 private:
  void copy_with_entries(int file, std::uint64_t file_offset, int store, std::uint64_t store_offset,
                         const std::vector<std::uint64_t>& skipped) const;
  void log_comparison(std::uintptr_t address, const void* context) const;
  void plant_blocks(std::size_t function_number) const;
  void plant_exit(std::uintptr_t target) const;
  void plant(std::uintptr_t address) const;
  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - start_ < size_; }

  FunctionTable functions_;
  HitLog log_;
  std::uintptr_t object_base_;
  // The range is aligned to pages.
  std::uintptr_t start_ = 0;
  std::size_t size_ = 0;
  std::uint16_t region_ = 0;
  // The file's own bytes, and two mappings of the copy. No page is both writable and executable.
  const std::uint8_t* original_ = nullptr;
  std::uint8_t* writable_ = nullptr;
  std::uint8_t* executable_ = nullptr;
  // For each function, whether its blocks have been given breakpoints.
  std::uint8_t* is_planted_ = nullptr;
  // Each byte of code has a Site, which is zero unless a comparison starts there.
  struct Site {
    std::uint8_t is_comparison : 1;
    std::uint8_t is_inside_block : 1;
    std::uint8_t samples : 6;
  };
  Site* sites_ = nullptr;
  bool has_comparisons_;
  // These are the offsets that `rearm_comparisons` plants. Those past the capacity get no further sample.
  mutable std::array<std::uint32_t, 8192> sampled_{};
  mutable std::atomic<std::size_t> sampled_count_ = 0;
};

}  // namespace ulpfuzz::probe
