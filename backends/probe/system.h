// System calls that throw std::system_error, whose text is then the reason that the probe gives.
#pragma once

#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <system_error>

namespace ulpfuzz::probe {

inline constexpr std::uintptr_t kPageBytes = 4096;

inline std::uintptr_t page_floor(std::uintptr_t address) { return address / kPageBytes * kPageBytes; }
inline std::uintptr_t page_ceiling(std::uintptr_t address) { return page_floor(address + kPageBytes - 1); }

inline void require(bool succeeded, const char* attempt) {
  if (!succeeded) throw std::system_error(errno, std::generic_category(), attempt);
}

// Mappings last as long as the worker.
inline std::uint8_t* map(void* at, std::size_t size, int protection, int flags, int descriptor,
                         std::uint64_t offset, const char* attempt) {
  void* mapped = mmap(at, size, protection, flags, descriptor, static_cast<off_t>(offset));
  require(mapped != MAP_FAILED, attempt);
  return static_cast<std::uint8_t*>(mapped);
}

}  // namespace ulpfuzz::probe
