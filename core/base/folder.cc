#include "core/base/folder.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>

#include "core/base/error.h"

namespace ulpfuzz {
namespace {

void refuse_link_out(const std::filesystem::path& file, const std::filesystem::path& folder) {
  std::error_code missing;
  if (!exists(symlink_status(file, missing))) return;
  // A running campaign renames its files, so one that was listed may be gone.
  if (is_other(file, missing) ||
      (is_symlink(file, missing) && !(exists(file, missing) && is_inside(file, folder))))
    throw UserError(
        fmt::format("{} is a link out of its folder, or no plain file; put a copy in its place, or remove it",
                    one_line(file.string())));
}

}  // namespace

bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder) {
  std::error_code missing;
  const std::filesystem::path real_folder = canonical(folder, missing);
  const std::filesystem::path real = weakly_canonical(absolute(path, missing), missing);
  return !missing && std::ranges::mismatch(real_folder, real).in1 == real_folder.end();
}

FolderLock::FolderLock(const std::filesystem::path& folder)
    : descriptor_(open(folder.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)),
      is_taken_(flock(descriptor_, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {}

FolderLock::~FolderLock() {
  if (descriptor_ >= 0) close(descriptor_);
}

void refuse_links_out(const std::filesystem::path& folder,
                      std::initializer_list<std::filesystem::path> names) {
  std::error_code missing;
  for (const std::filesystem::path& name : names) {
    refuse_link_out(folder / name, folder);
    for (const auto& entry : std::filesystem::recursive_directory_iterator(folder / name, missing))
      refuse_link_out(entry.path(), folder);
  }
}

}  // namespace ulpfuzz
