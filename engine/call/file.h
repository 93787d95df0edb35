// Text files, read as people save them and written whole or not at all.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>

namespace ulpfuzz {

// UTF-8 with "\n" line ends, from UTF-8 or UTF-16 with any line ends and byte-order mark.
// Throws UserError for a file that is missing, binary or larger than `max_bytes`.
std::string read_text(const std::filesystem::path& path, std::uintmax_t max_bytes);

// Replaces the file in one step. Throws Unable.
void write_text(const std::filesystem::path& path, std::string_view text);

// A new folder among the temporary files, removed with all that it holds. Throws Unable.
class ScratchFolder {
 public:
  ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace ulpfuzz
