#include "cuda/libraries.h"

#include <dlfcn.h>
#include <link.h>

#include <cstring>
#include <stdexcept>

#include "cuda/cupti_abi.h"

namespace ulpfuzz::cupti {
namespace {

std::string remedy_for(int status) {
  switch (status) {
    case kNotInitialized:
      return "; the driver is older than this CUPTI, or LD_LIBRARY_PATH mixes two CUDA releases";
    case kInsufficientPrivileges:
    case kVirtualizedDevice:
      return "; counters need root, CAP_SYS_ADMIN, or a host with NVreg_RestrictProfilingToAdminUsers=0";
    case kMultipleSubscribers:
      return "; a profiler, debugger or sanitizer holds the process's one subscription";
    case kUnknown:
      return "; CUPTI gives no cause, and mostly it cannot reach the driver";
    default:
      return "";
  }
}

std::vector<std::string> loaded_copies() {
  std::vector<std::string> paths;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        // Older wheels add a hash to the name.
        if (std::strstr(info->dlpi_name, "/libcupti.so") != nullptr ||
            std::strstr(info->dlpi_name, "/libcupti-") != nullptr)
          static_cast<std::vector<std::string>*>(found)->emplace_back(info->dlpi_name);
        return 0;
      },
      &paths);
  return paths;
}

}  // namespace

void* Library::find(const char* function) const {
  void* found = dlsym(handle_, function);
  if (found == nullptr) throw std::runtime_error(path() + " is too old to have " + function);
  return found;
}

std::string Library::path() const {
  link_map* map = nullptr;
  return dlinfo(handle_, RTLD_DI_LINKMAP, &map) == 0 ? map->l_name : "";
}

void Library::check(const std::string& function, int status) {
  if (status == kSuccess) return;
  throw std::runtime_error(function + " gave error " + std::to_string(status) +
                           (function.starts_with("cupti") ? remedy_for(status) : ""));
}

Library open_driver() {
  void* handle = dlopen("libcuda.so.1", RTLD_NOW);
  if (handle == nullptr) throw std::runtime_error("there is no NVIDIA driver");
  const Library driver(handle);
  driver.require("cuInit", 0U);
  int devices = 0;
  driver.require("cuDeviceGetCount", &devices);
  if (devices == 0) throw std::runtime_error("the driver has no device");
  return driver;
}

Library open_cupti(const std::vector<std::string>& candidates) {
  const std::vector<std::string> loaded = loaded_copies();
  if (loaded.size() > 1)
    throw std::runtime_error("both " + loaded[0] + " and " + loaded[1] +
                             " are loaded; check LD_LIBRARY_PATH");
  for (const std::string& path : loaded.empty() ? candidates : loaded) {
    if (void* handle = dlopen(path.c_str(), RTLD_NOW)) return Library(handle);
  }
  throw std::runtime_error(
      "this environment has no libcupti; install it there, or name one in $ULPFUZZ_CUPTI");
}

}  // namespace ulpfuzz::cupti
