#include "engine/call/file.h"

#include <fmt/format.h>
#include <iconv.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "engine/call/error.h"

namespace ulpfuzz {
namespace {

std::string from_utf16(std::string bytes, const std::filesystem::path& path) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t from_left = bytes.size();
  std::size_t to_left = text.size();
  iconv_t converter = iconv_open("UTF-8", "UTF-16");
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left != 0) throw UserError(fmt::format("{}: broken UTF-16 text; save it as UTF-8", path.string()));
  text.resize(text.size() - to_left);
  return text;
}

std::string with_plain_line_ends(std::string_view text) {
  std::string plain;
  plain.reserve(text.size());
  for (std::size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      plain += text[i];
    } else if (i + 1 == text.size() || text[i + 1] != '\n') {
      plain += '\n';
    }
  }
  return plain;
}

}  // namespace

std::string read_text(const std::filesystem::path& path, std::uintmax_t max_bytes) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) {
    throw UserError(fmt::format("{} is a folder; name a file", path.string()));
  }
  std::ifstream file(path, std::ios::binary);
  if (!file)
    throw UserError(fmt::format("cannot read {}: {}; check the path", path.string(), std::strerror(errno)));
  std::string text;
  std::array<char, 1 << 16> chunk{};
  while (file.read(chunk.data(), chunk.size()) || file.gcount() > 0) {
    text.append(chunk.data(), static_cast<std::size_t>(file.gcount()));
    if (text.size() > max_bytes) {
      throw UserError(
          fmt::format("{} is larger than the limit of {} MiB; split it", path.string(), max_bytes >> 20U));
    }
  }
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(std::move(text), path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) {
    throw UserError(fmt::format("{} is not a text file; save it as UTF-8", path.string()));
  }
  return with_plain_line_ends(text);
}

void write_text(const std::filesystem::path& path, std::string_view text) {
  const std::filesystem::path partial = path.string() + ".partial";
  std::ofstream file(partial, std::ios::binary);
  file.write(text.data(), static_cast<std::streamsize>(text.size()));
  file.close();
  if (!file || std::rename(partial.c_str(), path.c_str()) != 0) {
    const std::string reason = std::strerror(errno);
    std::remove(partial.c_str());
    throw Unable(fmt::format("cannot write {}: {}", path.string(), reason));
  }
}

ScratchFolder::ScratchFolder() {
  std::error_code missing;
  std::string name = std::filesystem::temp_directory_path(missing) / "ulpfuzz-XXXXXX";
  if (missing || mkdtemp(name.data()) == nullptr)
    throw Unable("cannot make a temporary folder; check $TMPDIR");
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace ulpfuzz
