// The shared objects in this process.
#pragma once

#include <link.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace ulpfuzz::probe {

struct LoadedObject {
  // The name that the dynamic loader reports.
  std::string name;
  std::uintptr_t base = 0;
  std::span<const ElfW(Phdr)> segments;

  [[nodiscard]] bool holds(const void* address) const;
  // Absolute, with links resolved.
  [[nodiscard]] std::string path() const;
  // Keeps the object loaded for the rest of the process, and returns its handle.
  [[nodiscard]] void* pin() const;
};

std::vector<LoadedObject> loaded_objects();
// Grows whenever an object is loaded. Cheap enough to ask after each batch.
std::uint64_t load_count();

}  // namespace ulpfuzz::probe
