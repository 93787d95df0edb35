// One executable segment, running from a copy in the store that has one-shot breakpoints in it: at first
// on each function's entry, and on a function's other blocks once it runs. The file is never changed.
//
// There is no lock. A breakpoint is one byte, which x86 changes atomically under running code, and the
// worst that two racing threads or workers can do is to plant one again, whose second hit is a repeat.
#pragma once

#include "backends/probe/function_table.h"
#include "backends/probe/hit_log.h"
#include "backends/probe/store.h"

namespace ulpfuzz::probe {

class ArmedCode {
 public:
  // Makes or finds the copy. Throws with the reason where it cannot. Functions of the C++ namespaces
  // `unwatched` get no breakpoints.
  ArmedCode(const LoadedObject& object, const ElfW(Phdr) & segment, const Store& store, const HitLog& log,
            std::span<const std::string> unwatched);

  // Swaps the copy in. Traps must already reach `take_trap`.
  void activate() const;

  // Logs and removes the breakpoint at `address`. False where the trap is not one of these.
  // Safe in a signal handler.
  [[nodiscard]] bool take_trap(std::uintptr_t address) const;

 private:
  void copy_with_entries(int file, std::uint64_t file_offset, int store, std::uint64_t store_offset,
                         const std::vector<std::uint64_t>& skipped) const;
  void plant_blocks(std::size_t function_number) const;
  void plant_exit(std::uintptr_t target) const;
  void plant(std::uintptr_t address) const;
  [[nodiscard]] bool holds(std::uintptr_t address) const { return address - start_ < size_; }

  FunctionTable functions_;
  HitLog log_;
  std::uintptr_t object_base_;
  // Whole pages.
  std::uintptr_t start_ = 0;
  std::size_t size_ = 0;
  std::uint16_t region_ = 0;
  // The same bytes three ways: in the file, to write to, and to run. No page is writable and executable.
  const std::uint8_t* original_ = nullptr;
  std::uint8_t* writable_ = nullptr;
  std::uint8_t* executable_ = nullptr;
  // For each function, whether its blocks have had their breakpoints.
  std::uint8_t* is_planted_ = nullptr;
};

}  // namespace ulpfuzz::probe
