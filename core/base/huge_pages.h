// Large arrays are cheaper to touch for the first time in huge pages.
#pragma once

#include <sys/mman.h>

#include <cstddef>
#include <memory>

namespace ulpfuzz {

// Asks for huge pages for memory that has not been written yet. The system may decline.
inline void advise_huge_pages(void* start, std::size_t bytes) {
  constexpr std::size_t kHugePage = std::size_t{2} << 20U;
  if (std::align(kHugePage, kHugePage, start, bytes) != nullptr)
    madvise(start, bytes / kHugePage * kHugePage, MADV_HUGEPAGE);
}

}  // namespace ulpfuzz
