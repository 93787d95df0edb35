#include "backends/trace.h"

#include <fmt/format.h>
#include <xxhash.h>

#include <algorithm>
#include <set>

#include "core/base/error.h"
#include "core/base/glob.h"
#include "core/base/symbol.h"

namespace ulpfuzz {
namespace {

// A single frame may be a helper that many kernels share, such as the wrapper of a matrix product.
constexpr int kOwnFramesInSite = 2;

bool matches_any(const std::vector<std::string>& globs, const std::string& name) {
  return matches_any_glob(globs, name);
}

// A crashing worker wrote the text, so it may lack a terminator.
template <std::size_t kSize>
std::string text_in(const std::array<char, kSize>& letters) {
  return {letters.begin(), std::ranges::find(letters, '\0')};
}

}  // namespace

std::vector<std::string> telling_operators(const std::vector<std::string>& listed,
                                           const std::vector<std::string>& plain) {
  std::set<std::string> telling;
  for (std::string name : listed) {
    // The in-place form has the same kernel.
    if (name.ends_with('_') && !name.ends_with("__")) name.pop_back();
    const std::size_t colons = name.rfind("::");
    if (!matches_any(plain, colons == std::string::npos ? name : name.substr(colons + 2)))
      telling.insert(name);
  }
  return {telling.begin(), telling.end()};
}

void read_stack(const probe::StackLog& log, const std::vector<std::string>& objects, Trace& trace) {
  std::string places;
  int own_frames = 0;
  for (std::size_t i = 0; i < std::min<std::size_t>(log.count, log.frames.size()); ++i) {
    const std::string object = one_line(text_in(log.frames[i].object));
    if (object.starts_with("python") || object.starts_with("libpython")) break;
    const std::string place = fmt::format("{}+{:#x}", object, log.frames[i].offset);
    const std::string symbol = text_in(log.frames[i].symbol);
    trace.stack.push_back(symbol.empty() ? place : fmt::format("{} {}", place, demangled(symbol)));
    places += place;
    if (matches_any(objects, object) && ++own_frames == kOwnFramesInSite)
      trace.site = fmt::format("{:016x}", XXH3_64bits(places.data(), places.size()));
  }
}

}  // namespace ulpfuzz
