// Text files, read as people save them and written whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ulpfuzz {

// UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with any line ends and byte-order mark.
// Throws UserError for a file that is missing, binary or larger than `max_bytes`.
std::string read_text(const std::filesystem::path& path, std::uintmax_t max_bytes);

// For a file in a folder of the program's own. Replaces it in one step, and follows no link. Throws Unable.
void write_text(const std::filesystem::path& path, std::string_view text);

// For a file that the user named. Makes its folder, writes through links, pipes and devices, and keeps the
// file's mode, owner and other names. Throws Unable.
void write_named(const std::filesystem::path& path, std::string_view text);

// Puts the home folder in the place of a leading "~" or "~user", as a shell would.
std::string expand_home(const std::string& path);

// Throws UserError, which calls it `what`, for a name that JSON cannot carry to a worker.
void require_utf8(const std::string& text, std::string_view what);

// A new folder among the temporary files, removed with all that it holds. Throws Unable.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  // Makes `name` here stand for an empty file that has no name, and so ends with this object or its process,
  // however that is killed. The programs that this process starts can open it.
  void add_nameless(const std::string& name);

 private:
  std::filesystem::path path_;
  std::vector<int> descriptors_;
};

}  // namespace ulpfuzz
