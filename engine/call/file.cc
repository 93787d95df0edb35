#include "engine/call/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <iconv.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <optional>

#include "engine/call/error.h"
#include "engine/call/process.h"

namespace ulpfuzz {
namespace {

// As Linux allows in one path.
constexpr int kMostLinks = 40;

// Empty where the bytes are not of that encoding.
std::optional<std::string> as_utf8(std::string bytes, const char* encoding) {
  std::string text(2 * bytes.size(), '\0');
  char* from = bytes.data();
  char* to = text.data();
  std::size_t from_left = bytes.size();
  std::size_t to_left = text.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  iconv(converter, &from, &from_left, &to, &to_left);
  iconv_close(converter);
  if (from_left != 0) return std::nullopt;
  text.resize(text.size() - to_left);
  return text;
}

std::string from_utf16(std::string bytes, const std::filesystem::path& path) {
  std::optional<std::string> text = as_utf8(std::move(bytes), "UTF-16");
  if (!text) throw UserError(fmt::format("{}: broken UTF-16 text; save it as UTF-8", path.string()));
  return std::move(*text);
}

[[noreturn]] void refuse_writing(const std::filesystem::path& path, int cause) {
  throw Unable(fmt::format("cannot write {}: {}", path.string(), std::strerror(cause)));
}

// Closes the descriptor, which may be the -1 of a failed call. Returns errno, or 0.
int write_and_close(int descriptor, std::string_view text) {
  FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, "w");
  if (file == nullptr) return errno;
  const int cause = text.empty() || std::fwrite(text.data(), text.size(), 1, file) == 1 ? 0 : errno;
  return std::fclose(file) == 0 ? cause : errno;
}

// The new file has the mode of the one that it replaces.
void replace_through(const std::filesystem::path& partial, const std::filesystem::path& path,
                     std::string_view text) {
  struct stat old {};
  const bool has_mode = lstat(path.c_str(), &old) == 0 && S_ISREG(old.st_mode);
  unlink(partial.c_str());
  const int descriptor =
      open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, has_mode ? 0600 : 0666);
  if (descriptor >= 0 && has_mode) fchmod(descriptor, old.st_mode & ACCESSPERMS);
  int cause = write_and_close(descriptor, text);
  if (cause == 0 && std::rename(partial.c_str(), path.c_str()) != 0) cause = errno;
  if (cause == 0) return;
  unlink(partial.c_str());
  refuse_writing(path, cause);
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
  replace_through(path.string() + ".partial", path, text);
}

void write_named(const std::filesystem::path& path, std::string_view text) {
  struct stat old {};
  const bool is_there = stat(path.c_str(), &old) == 0;
  if (!is_there && errno != ENOENT) refuse_writing(path, errno);
  for (const auto& [descriptor, stream] : {std::pair(STDOUT_FILENO, stdout), {STDERR_FILENO, stderr}}) {
    struct stat own {};
    if (is_there && fstat(descriptor, &own) == 0 && own.st_dev == old.st_dev && own.st_ino == old.st_ino)
      return fmt::print(stream, "{}", text);
  }
  std::error_code shown_by_writing;
  std::filesystem::path real = absolute(path);
  for (int i = 0; i < kMostLinks && is_symlink(real, shown_by_writing); ++i)
    real = real.parent_path() / read_symlink(real);
  if (!is_there) create_directories(real.parent_path(), shown_by_writing);
  // A new file in its place survives a full disk, but would not have all that this one has.
  struct stat folder {};
  const bool is_replaceable = S_ISREG(old.st_mode) && old.st_nlink == 1 && old.st_uid == geteuid() &&
                              old.st_gid == getegid() && access(real.c_str(), W_OK) == 0 &&
                              access(real.parent_path().c_str(), W_OK) == 0 &&
                              stat(real.parent_path().c_str(), &folder) == 0 && folder.st_dev == old.st_dev;
  if (!is_there || is_replaceable)
    return replace_through(fmt::format("{}.{}.partial", real.string(), getpid()), real, text);
  if (const int cause = write_and_close(open(path.c_str(), O_WRONLY | O_TRUNC | O_CLOEXEC), text))
    refuse_writing(path, cause);
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::size_t end = std::min(path.find('/'), path.size());
  std::string home = end == 1 ? variable("HOME") : "";
  const passwd* user = end == 1 ? getpwuid(getuid()) : getpwnam(path.substr(1, end - 1).c_str());
  if (home.empty() && user != nullptr) home = user->pw_dir;
  return home.empty() ? path : home + path.substr(end);
}

void require_utf8(const std::string& text, std::string_view what) {
  if (!as_utf8(text, "UTF-8"))
    throw UserError(fmt::format("{} '{}' is not UTF-8, so it cannot be passed to Python; rename it", what,
                                one_line(text)));
}

ScratchFolder::ScratchFolder() {
  std::error_code missing;
  std::string name = std::filesystem::temp_directory_path(missing) / "ulpfuzz-XXXXXX";
  if (missing || mkdtemp(name.data()) == nullptr)
    throw Unable("cannot make a temporary folder; check $TMPDIR");
  path_ = name;
}

void ScratchFolder::add_nameless(const std::string& name) {
  const std::filesystem::path file = path_ / name;
  const int descriptor = open(file.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (descriptor < 0) refuse_writing(file, errno);
  descriptors_.push_back(descriptor);
  remove(file);
  create_symlink(std::filesystem::canonical("/proc/self") / "fd" / std::to_string(descriptor), file);
}

ScratchFolder::~ScratchFolder() {
  for (const int descriptor : descriptors_) close(descriptor);
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace ulpfuzz
