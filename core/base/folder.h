// Folders that another process may be using, or that someone else has made.
#pragma once

#include <filesystem>
#include <initializer_list>

namespace ulpfuzz {

// A claim on a folder, which ends with this object or its process.
class FolderLock {
 public:
  explicit FolderLock(const std::filesystem::path& folder);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

  // Whether someone else holds the lock. On a file system with no locks, nobody does.
  [[nodiscard]] bool is_taken() const { return is_taken_; }

 private:
  int descriptor_;
  bool is_taken_;
};

// Whether the path leads to the folder, or to something under it, once its links are followed.
bool is_inside(const std::filesystem::path& path, const std::filesystem::path& folder);

// Throws UserError where one of these names in the folder, or anything under one, is a link out of the
// folder, or neither a file nor a folder.
void refuse_links_out(const std::filesystem::path& folder,
                      std::initializer_list<std::filesystem::path> names);

}  // namespace ulpfuzz
