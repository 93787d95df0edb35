// The basic blocks of one x86-64 function, by a linear sweep. Safe in a signal handler.
#pragma once

#include <array>
#include <cstdint>

#include "backends/probe/function_table.h"

namespace ulpfuzz::probe {

class BlockFinder {
 public:
  // `code` is the function's bytes with no breakpoints in them.
  BlockFinder(const Function& function, const std::uint8_t* code);
  BlockFinder(const BlockFinder&) = delete;
  BlockFinder& operator=(const BlockFinder&) = delete;
  ~BlockFinder();

  // False for a function that may hold data, as hand-written assembly does: it does not decode, it
  // branches into an instruction, or it takes an address inside itself. A breakpoint would corrupt it.
  [[nodiscard]] bool is_all_code() const { return is_all_code_; }

  [[nodiscard]] bool starts_block(std::size_t offset) const { return has(offset, kStartsBlock); }
  // Whether the instruction at `offset` compares two integers of at least 32 bits, or two floats.
  [[nodiscard]] bool compares(std::size_t offset) const { return has(offset, kCompares); }
  // A hash of the function's instructions. It leaves out what changes when other code moves: the distances
  // to other functions and to data.
  [[nodiscard]] std::uint32_t body() const { return body_; }
  // The target of a jump at `offset` that leaves the function, or 0. Compilers move cold blocks out of line.
  [[nodiscard]] std::uintptr_t exit_at(std::size_t offset) const;

 private:
  enum Mark : std::uint8_t { kStartsInstruction = 1, kStartsBlock = 2, kLeaves = 4, kCompares = 8 };

  [[nodiscard]] bool has(std::size_t offset, Mark mark) const { return (marks_[offset] & mark) != 0; }
  bool sweep();
  void hash(std::size_t first, std::size_t end);

  const Function& function_;
  const std::uint8_t* code_;
  // There is a mark for each byte. A long function's marks are mapped, since a thread's stack may be small.
  std::array<std::uint8_t, 2048> short_marks_{};
  std::uint8_t* marks_ = short_marks_.data();
  bool is_all_code_ = false;
  std::uint32_t body_ = 0;
};

// Whether the code only jumps on through a pointer, as an entry of the procedure linkage table does.
bool is_linkage_stub(const std::uint8_t* code, std::size_t size);

}  // namespace ulpfuzz::probe
