// Text files, read as people save them and written whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

namespace ulpfuzz {

// Returns UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with any line ends and byte-order mark.
// Throws UserError for a file that is missing, binary or larger than `max_bytes`.
std::string read_text(const std::filesystem::path& path, std::uintmax_t max_bytes);

// Replaces a file in one of the program's own folders in one step, and follows no link. Throws
// EnvironmentError.
void write_text(const std::filesystem::path& path, std::string_view text);

// Writes a file that the user named. Makes its folder, writes through links, pipes and devices, and keeps the
// file's mode, owner and other names. Throws EnvironmentError.
void write_named(const std::filesystem::path& path, std::string_view text);

// Puts the home folder in the place of a leading "~" or "~user", as a shell would.
std::string expand_home(const std::string& path);

// Throws UserError for a name that JSON cannot carry to a worker. The message calls the name `what`.
void require_utf8(const std::string& text, std::string_view what);

// A new folder among the temporary files, removed with all that it holds. Throws EnvironmentError.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  // Links `name` to an empty, unlinked file, which the programs that this process starts can open. The file
  // disappears with this object or its process, even if that is killed.
  void add_nameless(const std::string& name);

 private:
  std::filesystem::path path_;
  std::vector<int> descriptors_;
};

}  // namespace ulpfuzz
