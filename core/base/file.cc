#include "core/base/file.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <pwd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <boost/algorithm/string/replace.hpp>
#include <boost/locale/encoding_utf.hpp>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "core/base/error.h"
#include "core/base/process.h"

namespace ulpfuzz {
namespace {

using boost::locale::conv::utf_to_utf;

// Linux follows at most this many links in one path.
constexpr int kMostLinks = 40;

// `bytes` starts with a byte-order mark.
std::string from_utf16(std::string_view bytes, const std::filesystem::path& path) {
  std::u16string units(bytes.size() / 2, 0);
  std::memcpy(units.data(), bytes.data(), 2 * units.size());
  if (units.front() != u'\ufeff') swab(bytes.data(), units.data(), 2 * std::ssize(units));
  // The conversion skips whatever is broken, so broken text comes back shorter.
  std::string text = utf_to_utf<char>(units);
  if (2 * utf_to_utf<char16_t>(text).size() != bytes.size())
    throw UserError(fmt::format("{}: broken UTF-16 text; save it as UTF-8", path.string()));
  return text;
}

[[noreturn]] void refuse_writing(const std::filesystem::path& path, int cause) {
  throw EnvironmentError(fmt::format("cannot write {}: {}", path.string(), std::strerror(cause)));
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
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff")) text = from_utf16(text, path);
  if (text.starts_with("\xef\xbb\xbf")) text.erase(0, 3);
  if (text.find('\0') != std::string::npos) {
    throw UserError(fmt::format("{} is not a text file; save it as UTF-8", path.string()));
  }
  boost::replace_all(text, "\r\n", "\n");
  std::ranges::replace(text, '\r', '\n');
  return text;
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
  // Replacing the file is safe on a full disk, but only a plain file of this user's loses nothing by it.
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
  if (utf_to_utf<char>(text) != text)
    throw UserError(fmt::format("{} '{}' is not UTF-8, so it cannot be passed to Python; rename it", what,
                                one_line(text)));
}

ScratchFolder::ScratchFolder() {
  std::error_code missing;
  std::string name = std::filesystem::temp_directory_path(missing) / "ulpfuzz-XXXXXX";
  if (missing || mkdtemp(name.data()) == nullptr)
    throw EnvironmentError("cannot make a temporary folder; check $TMPDIR");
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
