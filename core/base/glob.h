// Matches names against shell patterns, such as "torch.special.*".
#pragma once

#include <fnmatch.h>

#include <algorithm>
#include <string>

namespace ulpfuzz {

inline bool matches_glob(const std::string& glob, const std::string& name) {
  return fnmatch(glob.c_str(), name.c_str(), 0) == 0;
}

bool matches_any_glob(const auto& globs, const std::string& name) {
  return std::ranges::any_of(globs, [&](const std::string& glob) { return matches_glob(glob, name); });
}

}  // namespace ulpfuzz
