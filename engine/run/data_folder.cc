#include "engine/run/data_folder.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>
#include "core/base/error.h"

namespace ulpfuzz {
namespace {

namespace fs = std::filesystem;

// The loader can say which file holds this address.
constexpr int kInThisObject = 0;

}  // namespace

fs::path data_folder() {
  std::error_code error;
  // The Python package's module lies in a folder beside bin/.
  Dl_info own{};
  link_map* object = nullptr;
  dladdr1(&kInThisObject, &own, reinterpret_cast<void**>(&object), RTLD_DL_LINKMAP);
  const bool is_module = object != nullptr && *object->l_name != '\0';
  fs::path folder =
      fs::canonical(is_module ? object->l_name : "/proc/self/exe", error).parent_path().parent_path() /
      "share" / "ulpfuzz";
  if (!fs::exists(folder / "configs" / "prelude.ulp", error) ||
      !fs::exists(folder / "worker" / "main.py", error)) {
    throw EnvironmentError(fmt::format(
        "{} lacks configs/ or worker/; keep the program in its bin/ beside share/, or build again",
        folder.string()));
  }
  return folder;
}

}  // namespace ulpfuzz
