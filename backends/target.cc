#include "backends/target.h"

#include <charconv>

namespace ulpfuzz {

std::vector<int> release_of(std::string_view version) {
  std::vector<int> parts;
  const char* end = version.data() + version.size();
  for (const char* at = version.data(); at < end; ++at) {
    int part = 0;
    const std::from_chars_result read = std::from_chars(at, end, part);
    if (read.ec != std::errc{}) break;
    parts.push_back(part);
    at = read.ptr;
    if (at == end || *at != '.') break;
  }
  while (!parts.empty() && parts.back() == 0) parts.pop_back();
  return parts;
}

bool is_older(const TargetInfo& a, const TargetInfo& b) {
  if (a.side != Side::kNone) return a.side < b.side;
  return a.library == b.library && a.device == b.device && a.modes == b.modes &&
         release_of(a.version) < release_of(b.version);
}

}  // namespace ulpfuzz
