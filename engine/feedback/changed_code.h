// Finds the native functions that differ between the two sides of a comparison, and the ops that run them.
#pragma once

#include <array>
#include <functional>
#include <map>
#include <set>
#include <span>
#include <unordered_map>

#include "backends/probe_store.h"
#include "core/spec/op.h"

namespace ulpfuzz {

// Both sides run the same cases. So a function has changed if it ran on one side, and no function with the
// same instructions ran on the other. This needs no symbols, and reads only the code that a campaign reaches.
class ChangedCode {
 public:
  // Returns the op that was first to reach a block, or null.
  using Owner = std::function<const Op*(std::uint64_t block)>;

  // How many of a side's functions have been added.
  [[nodiscard]] std::size_t known(std::size_t side) const { return sides_[side].count; }
  void add(std::size_t side, std::span<const ProbeStore::Body> bodies);

  // Gives each op that was first to reach some code a factor for its share of the cost. The factors are all 1
  // where nothing has changed, and also where everything has, as between builds by different compilers.
  [[nodiscard]] std::map<const Op*, double> factors(const Owner& owner) const;

 private:
  struct Side {
    // Maps the hash of a function's instructions to its first block.
    std::unordered_map<std::uint32_t, std::uint64_t> entries;
    std::size_t count = 0;
  };
  std::array<Side, 2> sides_;
};

}  // namespace ulpfuzz
