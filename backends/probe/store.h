// A target's store, from the worker's side. Coverage lives here and not in the worker, so a replacement
// worker continues where a crashed one stopped, and jobs do not repeat each other's traps.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "backends/probe/shared_memory.h"

namespace ulpfuzz::probe {

class Store {
 public:
  using Kind = Directory::Region::Kind;

  struct Region {
    std::uint16_t number = 0;
    std::uint64_t start = 0;
    std::uint8_t* bytes = nullptr;
  };

  explicit Store(int descriptor) : descriptor_(descriptor) {}

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // Maps the region with this name for writing. The first worker to ask creates it, zeroed, and calls `fill`
  // while the others wait.
  Region region(Kind kind, const std::string& path, std::uint64_t key, std::uint64_t size,
                const std::function<void(const Region&)>& fill, std::uint64_t first_place = 0) const;

  [[nodiscard]] std::vector<std::string> paths(Kind kind) const;

 private:
  int descriptor_;
};

}  // namespace ulpfuzz::probe
