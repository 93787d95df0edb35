#include "backends/shared_mapping.h"

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cstring>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

std::string remedy_for(int error) {
  // Anonymous shared memory is still a file, so the limit on file size applies to it.
  const bool is_file = error == EFBIG;
  rlimit limit{};
  getrlimit(is_file ? RLIMIT_FSIZE : RLIMIT_AS, &limit);
  if (limit.rlim_cur == RLIM_INFINITY) return "free some memory, or run fewer jobs";
  return fmt::format("raise 'ulimit -{}', which allows {} MiB", is_file ? 'f' : 'v', limit.rlim_cur >> 20U);
}

}  // namespace

SharedMapping::SharedMapping(std::size_t size)
    : memory_(memfd_create("ulpfuzz", MFD_CLOEXEC), "shared memory"),
      size_(size),
      base_(ftruncate(memory_.number(), static_cast<off_t>(size)) == 0
                ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory_.number(), 0)
                : MAP_FAILED) {
  if (base_ != MAP_FAILED) return;
  const int error = errno;
  throw EnvironmentError(fmt::format("cannot map {} MiB of shared memory: {}; {}",
                                     (size + (1U << 20U) - 1) >> 20U, std::strerror(error),
                                     remedy_for(error)));
}

SharedMapping::~SharedMapping() { munmap(base_, size_); }

}  // namespace ulpfuzz
