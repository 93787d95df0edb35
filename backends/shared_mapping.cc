#include "backends/shared_mapping.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "engine/call/error.h"

namespace ulpfuzz {

SharedMapping::SharedMapping(std::size_t size)
    : memory_(memfd_create("ulpfuzz", MFD_CLOEXEC), "shared memory"),
      size_(size),
      base_(ftruncate(memory_.number(), static_cast<off_t>(size)) == 0
                ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory_.number(), 0)
                : MAP_FAILED) {
  if (base_ == MAP_FAILED)
    throw Unable(fmt::format("cannot map shared memory: {}; try fewer --jobs", std::strerror(errno)));
}

SharedMapping::~SharedMapping() { munmap(base_, size_); }

}  // namespace ulpfuzz
