#include "backends/probe/loaded_object.h"

#include <dlfcn.h>

#include <algorithm>
#include <filesystem>
#include <stdexcept>

namespace ulpfuzz::probe {

bool LoadedObject::holds(const void* address) const {
  return std::any_of(segments.begin(), segments.end(), [&](const ElfW(Phdr) & each) {
    return each.p_type == PT_LOAD &&
           reinterpret_cast<std::uintptr_t>(address) - (base + each.p_vaddr) < each.p_memsz;
  });
}

std::string LoadedObject::path() const { return std::filesystem::weakly_canonical(name); }

void* LoadedObject::pin() const {
  void* handle = dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  if (handle == nullptr) throw std::runtime_error("it is no longer loaded");
  return handle;
}

std::vector<LoadedObject> loaded_objects() {
  std::vector<LoadedObject> objects;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        static_cast<std::vector<LoadedObject>*>(found)->push_back(
            {info->dlpi_name, info->dlpi_addr, {info->dlpi_phdr, info->dlpi_phnum}});
        return 0;
      },
      &objects);
  // The executable and the vDSO are listed without a path.
  std::erase_if(objects, [](const LoadedObject& each) { return each.name.find('/') == std::string::npos; });
  return objects;
}

std::uint64_t load_count() {
  std::uint64_t count = 0;
  dl_iterate_phdr(
      [](dl_phdr_info* info, std::size_t, void* found) {
        *static_cast<std::uint64_t*>(found) = info->dlpi_adds;
        return 1;
      },
      &count);
  return count;
}

}  // namespace ulpfuzz::probe
