// One executable segment, run from a copy in the store that holds one-shot breakpoints. At first only
// function entries have them, and a function's other blocks get theirs when it runs. The file is never
// changed.
//
// There is no lock. A breakpoint is one byte, which x86 changes atomically under running code. At worst, two
// racing threads or workers plant a breakpoint twice, and its block is logged twice.
#pragma once

#include "backends/probe/function_table.h"
#include "backends/probe/hit_log.h"
#include "backends/probe/store.h"

namespace ulpfuzz::probe {

class ArmedCode {
 public:
  // Makes the copy or finds an existing one, and throws if it cannot. Functions in the C++ namespaces
  // `unwatched` get no breakpoints.
  ArmedCode(const LoadedObject& object, const ElfW(Phdr) & segment, const Store& store, const HitLog& log,
            std::span<const std::string> unwatched);

  // Maps the copy over the original code. The signal handler must already call `take_trap`.
  void activate() const;

  // Logs and removes the breakpoint at `address`. Returns false if the trap is not from this segment's
  // breakpoints. Safe in a signal handler.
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
};

}  // namespace ulpfuzz::probe
